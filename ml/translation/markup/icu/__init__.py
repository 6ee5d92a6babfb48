"""ICU messages, which any format may hold. Start at `expansion`."""
