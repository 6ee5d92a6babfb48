"""Translation memories, their entries, and the suggestions that wait for them."""
