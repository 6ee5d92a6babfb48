"""Whole files, which are translated in the background."""
