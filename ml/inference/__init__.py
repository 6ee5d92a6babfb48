"""From next-token scores to whole translations."""
