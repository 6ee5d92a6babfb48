"""The `import` job, which makes a version from a model that was trained elsewhere."""
