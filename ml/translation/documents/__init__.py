"""Files that come back translated in their own format. `kinds` is the way in."""
