"""API keys, their usage, and the audit record of what they have changed."""
