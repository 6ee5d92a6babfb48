"""Density models of images. Nothing that translates imports this package."""
