"""The `tune` job, which trains an existing model further."""
