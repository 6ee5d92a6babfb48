"""The kinds of file that a corpus can come from."""
