"""Language tags as clients write them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from babel import Locale
from babel.core import get_global

from tolmach.ml.text.identification import probabilities

_SAMPLED_CHARACTERS = 5000
_MARKUP = re.compile(r"<[^<>]*>|https?://\S+")  # which looks like English
_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR", "no": "nb"}  # the first two are LibreTranslate's


@lru_cache(1000)
def _language_and_script(tag: str) -> tuple[str, str]:
    first, *rest = _ALIASES.get(tag.lower(), tag).replace("_", "-").split("-")
    language = get_global("language_aliases").get(first.lower(), first.lower()).partition("_")[0]
    if script := next((part for part in rest if len(part) == 4 and part.isalpha()), None):
        return language, script.title()
    likely = get_global("likely_subtags")
    usual = likely.get(f"{language}_{rest[0].upper()}" if rest else "") or likely.get(language) or "_"
    return language, usual.split("_")[1]


def closeness(wanted: str, own: str) -> int:
    """2 for the same tag, 1 for the same language and script (`EN-US` and `en`, but not `zh` and `zh-TW`), else 0."""
    if _ALIASES.get(wanted.lower(), wanted).lower().replace("_", "-") == own.lower().replace("_", "-"):
        return 2
    return int(_language_and_script(wanted) == _language_and_script(own))


def primary(tag: str) -> str:
    """Its shortest code: `de` for `deu_Latn` and for `de-AT`."""
    return _language_and_script(tag)[0]


def english_name(tag: str) -> str:
    """Of a label that is no language, the label."""
    names, rest = Locale("en").languages, tag.replace("_", "-").partition("-")[2]
    if primary(tag) not in names:
        return tag
    return f"{names[primary(tag)]} ({rest})" if rest else str(names[primary(tag)])


def likeliest(texts: Sequence[str], candidates: Sequence[str]) -> tuple[str, float]:
    """One of the candidates, and its probability among all languages. The first, if nothing tells."""
    sample = " ".join(_MARKUP.sub(" ", text[: 10 * _SAMPLED_CHARACTERS])[:_SAMPLED_CHARACTERS] for text in texts[:200])
    shares = {primary(language): share for language, share in reversed(probabilities(sample).items())}
    return max(((tag, shares.get(primary(tag), 0.0)) for tag in candidates), key=lambda found: found[1])
