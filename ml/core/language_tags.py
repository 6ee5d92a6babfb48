"""What a language tag means, and how closely two tags match. Files, jobs and requests all ask here.

A corpus may also have a label that is no language, such as `graphemes` or `src`. A label matches only itself.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from babel import Locale
from babel.core import get_global
from langcodes import Language
from langcodes.data_dicts import TERRITORY_REPLACEMENTS
from langcodes.tag_parser import LanguageTagError, parse_tag

# The first two are LibreTranslate's, and `pob` is OPUS's. Text that is called Norwegian is nearly always Bokmål.
_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR", "pob": "pt-BR", "no": "nb", "nor": "nb"}
_SCRIPT_ALIASES = {"Hang": "Kore"}  # FLORES and NLLB call ordinary Korean `kor_Hang`
# ISO 639 has these codes, but they stand for a side of a corpus or for no one language.
_LABELS = frozenset("src tgt trg mis mul und zxx".split())
_CACHED_TAGS = 4096


class Closeness(IntEnum):
    """How well two tags match. The closeness of two language pairs is the product of their sides'."""

    NONE = 0
    """Other languages or scripts: `zh-Hans` and `zh-Hant`."""
    OTHER_VARIETY = 1
    """Two varieties of a language, in one script: `en-GB` and `en-US`."""
    BROADER = 2
    """One leaves open what the other says: `de` and `de-DE`."""
    SYNONYM = 4
    """Two codes for the same: `de` and `deu_Latn`."""
    EXACT = 8
    """The same, but for case and separators: `pt-BR` and `PT_br`."""


class Subtags(NamedTuple):
    """The parts of a language tag, each in its standard form."""

    language: str  # its shortest code
    script: str = ""  # the usual one if the tag names none, and empty if that is not known
    region: str = ""
    variants: frozenset[str] = frozenset()
    is_label: bool = False  # whether it names no language, as `graphemes` and `src` do not


def folded(tag: str) -> str:
    """Return the tag in lower case and with hyphens, so that its spellings are equal."""
    return tag.strip().lower().replace("_", "-")


@lru_cache(_CACHED_TAGS)
def subtags(tag: str) -> Subtags:
    """Return the parts of a tag in their standard form."""
    code = folded(tag).partition("-")[0]
    if not (2 <= len(code) <= 3 and code.isascii() and code.isalpha()):
        return Subtags(code, is_label=True)
    # `Language` remembers all that it is ever given, so it gets the code alone, and never a client's whole tag.
    standard = Language.get(_ALIASES.get(code) or get_global("language_aliases").get(code, code))
    language = standard.language or code
    try:
        parts = parse_tag(folded(tag))  # type: ignore[no-untyped-call]
    except LanguageTagError:
        return Subtags(language, is_label=True)
    by_kind = dict(parts)
    region = by_kind.get("territory") or standard.territory or ""
    region = TERRITORY_REPLACEMENTS.get(region.lower(), region)
    script = by_kind.get("script") or standard.script or _likely_subtags(language, region).script or ""
    variants = frozenset(value for kind, value in parts if kind not in {"language", "script", "territory"})
    has_custom_suffix = "extlang" in by_kind or "grandfathered" in by_kind  # as `en_ipa` has
    is_label = code in _LABELS or has_custom_suffix or not standard.is_valid()
    return Subtags(language, _SCRIPT_ALIASES.get(script, script), region, variants, is_label)


def _likely_subtags(language: str, script_or_region: str) -> Language:
    """Return the likeliest script and region by Babel's CLDR. `Language.maximize` calls any rare language Latin."""
    likely = get_global("likely_subtags")
    return Language.get(likely.get(f"{language}_{script_or_region}") or likely.get(language) or "und")


def primary(tag: str) -> str:
    """Return the shortest code of a tag's language: `de` for `deu_Latn` and for `de-AT`."""
    return subtags(tag).language


@lru_cache(_CACHED_TAGS)
def closeness(tag: str, other_tag: str) -> Closeness:
    """Return how well two tags match, in either order. A request is served by a model of any closeness but `NONE`."""
    if folded(tag) == folded(other_tag):
        return Closeness.EXACT
    first, second = subtags(tag), subtags(other_tag)
    if first.is_label or second.is_label or first.language != second.language:
        return Closeness.NONE
    if first.script and second.script and first.script != second.script:
        return Closeness.NONE
    if first == second:
        return Closeness.SYNONYM
    first_details = {first.region, *first.variants} - {""}
    second_details = {second.region, *second.variants} - {""}
    is_nested = first_details <= second_details or second_details <= first_details
    return Closeness.BROADER if is_nested else Closeness.OTHER_VARIETY


def fits(tag: str, other_tag: str) -> bool:
    """Return whether text under one tag can stand for text under the other: `en` fits `en-US`, and `en-GB` does not."""
    return bool(tag) and closeness(tag, other_tag) >= Closeness.BROADER


def closest(tag: str, candidates: Iterable[str]) -> list[str]:
    """Return the candidates that fit the tag best. Several are equally close, as `en-GB` and `en-US` are to `en`."""
    fitting = {candidate: closeness(tag, candidate) for candidate in candidates if fits(tag, candidate)}
    best = max(fitting.values(), default=Closeness.NONE)
    return [candidate for candidate in fitting if fitting[candidate] == best]


def is_usual_variety(tag: str) -> bool:
    """Return whether the tag means what its bare language is taken for: `de` and `de-DE` do, and `de-CH` does not."""
    parts = subtags(tag)
    return not parts.variants and parts.region in {"", _likely_subtags(parts.language, parts.script).territory}


def is_natural(tag: str) -> bool:
    """Return whether the tag starts with a language that CLDR has a name for, as `lemma`, `ipa` and `src` do not."""
    return folded(tag).partition("-")[0] not in _LABELS and primary(tag) in Locale("en").languages


def english_name(tag: str) -> str:
    """Return a tag's name in English, such as `German (CH)` for `de-CH`. A label stays as it is."""
    if not is_natural(tag):
        return tag
    name = Locale("en").languages[primary(tag)]
    rest = tag.replace("_", "-").partition("-")[2]
    return f"{name} ({rest})" if rest else str(name)
