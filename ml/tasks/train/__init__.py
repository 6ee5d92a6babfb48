"""The `train` job, which trains a model from scratch.

Start at `run.py`, which leads from a recipe to the training loop. On the way, `checks.py` validates the recipe against
its inputs, `preparation.py` makes the tokenizer and encodes the data, and `defaults.py` makes the automatic choices.
"""
