"""A whole installation as one archive."""
