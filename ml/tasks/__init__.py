"""The kinds of job. Each has a folder with its recipe, its checks, its result and its `run`."""
