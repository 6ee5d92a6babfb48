"""Real text around the translator: sentences, placeholders, tags and glossaries. `translating` is the way in."""
