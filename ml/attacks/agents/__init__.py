"""Agents that learn their edits from rewards, against a discriminator."""
