"""Scoring a model during training, on data that it does not train on."""
