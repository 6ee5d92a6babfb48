"""The `evaluate` job, which compares models on a test corpus."""
