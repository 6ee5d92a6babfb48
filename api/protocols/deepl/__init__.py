"""DeepL's v2 protocol."""
