"""Scoring, encoding and sampling pictures with a model of images."""
