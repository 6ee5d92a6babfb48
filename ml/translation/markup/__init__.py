"""Stage 1: a filter for each format sets a text's markup aside and leaves passages. Start at `formats`."""
