"""Small changes to a source that change its translation: how to find them, measure them and train on them."""
