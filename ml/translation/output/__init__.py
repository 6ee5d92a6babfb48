"""Stages 5 and 6: enforcing the constraints on each hypothesis, and writing the text with its markup."""
