"""Models: their versions, their checkpoints and where they come from."""
