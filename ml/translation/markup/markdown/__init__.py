"""The filter for Markdown. Start at `filter`."""
