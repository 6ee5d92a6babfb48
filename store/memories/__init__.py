"""Translation memories: their entries, and the index that finds similar ones."""
