"""The kinds of job. Each has a folder with its recipe, its checks, its result and its `run`.

A job's process starts at `runner.run_job`, which finds the `Task` of the recipe's `kind` in `table` and runs it.
"""
