"""The `sweep` job, which searches for the best settings of another recipe."""
