"""The `train` job for a model of images."""
