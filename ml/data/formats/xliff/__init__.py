"""XLIFF 1.2 and 2: one model of the format, which corpora and documents both read."""
