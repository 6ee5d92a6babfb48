"""The `tolmach` command."""
