"""Which language a text is in (Lui and Baldwin, 2012)."""

from functools import cache
from typing import Any

_READ_CHARACTERS = 5000  # more tell nothing new


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def probabilities(text: str) -> dict[str, float]:
    """By ISO 639 code, of every language that can be told, the likeliest first. Empty for a text without letters."""
    if not any(map(str.isalpha, text := text[:_READ_CHARACTERS])):
        return {}
    return {language: float(share) for language, share in _identifier().rank(text) if language != "zxx"}
