"""Corpora and their examples."""
