"""Scoring and generating text with a language model."""
