"""The `translate` job, which makes a corpus by running a model over text."""
