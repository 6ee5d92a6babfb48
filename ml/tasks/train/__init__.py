"""The `train` job, which trains a model from scratch."""
