"""The `attack` job, which measures how a model suffers from small changes to its sources."""
