"""Corpora of images: reading, storing and batching them."""
