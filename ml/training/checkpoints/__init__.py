"""Self-contained folders that hold a model at one moment of its training."""
