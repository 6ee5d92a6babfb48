"""The model families. Each has a folder with its config, its network, its size and its export."""
