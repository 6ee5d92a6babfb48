"""DeepL's protocol: its v2, and the glossaries of its v3."""
