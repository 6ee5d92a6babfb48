"""Small changes to a source that change its translation: finding them, judging them and training on them."""
