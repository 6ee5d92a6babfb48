"""Glossaries, and who may use them."""
