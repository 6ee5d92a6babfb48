"""Invertible layers and distributions, which the flows of text and of images share."""
