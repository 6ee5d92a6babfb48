"""Language tags as files spell them."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import PurePosixPath

from babel import Locale, localedata

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, closest, fits, folded, is_natural, is_usual_variety, primary

_TAG = re.compile(r"([a-z]{2,3})(-[a-z]{4})?(-[a-z]{2}|-\d{3})?")
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,34}")
_TEXT_SUFFIX = re.compile(r"(?i)\.(txt|sgml?)$")
_SEPARATOR = re.compile(r"[._ -]")
# Codes of languages that a file's name more often has in another sense.
_WORDS = frozenset("am an as be he hi id is it mt my no or so to".split())
_NEVER_LANGUAGES = frozenset("bak bin del man new ori sub tok".split())
_NAMING_LOCALES = ("zh", "ja", "ko", "tr", "uk", "ru", "pl", "nl", "pt", "it", "es", "fr", "de", "en")


def canonical_tag(tag: str) -> str:
    """`en-US` of `EN_us`. Empty for what cannot be the language of a corpus."""
    if folded(tag) in {"any", "und"} or not _LABEL.fullmatch(tag := tag.strip()):
        return ""
    if not (match := _TAG.fullmatch(folded(tag))):
        return tag
    return match[1] + (match[2] or "").title() + (match[3] or "").upper()


def known_tag(text: str) -> str:
    """The tag, if it is one of a language that has a code of two letters. Most other codes are words too."""
    tag = _natural_tag(text)
    return tag if tag and 2 in {len(primary(tag)), len(tag.partition("-")[0])} else ""


def _natural_tag(text: str) -> str:
    """Return the tidied tag, if it is one of a language with a name. A withdrawn code, such as `in`, is none."""
    match = _TAG.fullmatch(folded(text))
    if not match or not is_natural(text) or (len(match[1]) == 2 and match[1] not in Locale("en").languages):
        return ""
    return canonical_tag(text)


def named_language(text: str, hints: Iterable[str] = ()) -> str:
    """`de` of `German` and of `Deutsch`. The languages in `hints` may name it too."""
    own = tuple(code for code in map(primary, filter(None, hints)) if localedata.exists(code))
    return _names(own).get(text.strip().casefold(), "")


def named_subtag(text: str) -> str:
    """`US` of `United States`, and `Hans` of `Simplified`."""
    english = Locale("en")
    return next((code for code, name in (*english.territories.items(), *english.scripts.items()) if name == text), "")


@cache
def _names(own_locales: tuple[str, ...]) -> dict[str, str]:
    locales = (Locale(code) for code in (*own_locales, *_NAMING_LOCALES))
    return {name.casefold(): code for each in locales for code, name in each.languages.items() if len(code) == 2}


def ending(name: PurePosixPath) -> str:
    """What stands for the language in `train.de`, `train.de.txt` or `train-src.de.sgm`."""
    return _TEXT_SUFFIX.sub("", name.name).rpartition(".")[2]


def languages_of_files(names: Sequence[PurePosixPath]) -> list[str]:
    """Return the language that each of a corpus's files has by its name, or an empty string where that is unclear.

    A code that may be a word needs support: `text_it.txt` is Italian beside `text_en.txt`, but not alone.
    """
    parts = [_split_name(name) for name in names]
    languages = []
    for stem, separator, code in parts:
        tag, word = _natural_tag(code), code.lower()
        is_in_pair = re.search(rf"(?i)(^|[._])({word}-[a-z]{{2,3}}|[a-z]{{2,3}}-{word})$", stem) is not None
        has_partner = any(
            other[:2] == (stem, separator) and other[2] != code and known_tag(other[2]) for other in parts
        )
        if word in _NEVER_LANGUAGES:
            is_language = is_in_pair
        elif word in _WORDS or len(word) == 3:
            is_language = is_in_pair or has_partner or (separator == "." and word != "to")  # as in `from` and `to`
        else:
            is_language = True
        languages.append(tag if is_language else "")
    return languages


def _split_name(name: PurePosixPath) -> tuple[str, str, str]:
    """Return the stem, the separator and what may be a tag: `manual`, `_` and `pt-BR` for `manual_pt-BR.txt`."""
    bare = _TEXT_SUFFIX.sub("", name.name)
    starts = [0, *(separator.end() for separator in _SEPARATOR.finditer(bare))]
    for start in starts[-3:]:  # the longest first, so that a tag keeps its script and region
        code = bare[start:]
        if _is_one_tag(code):
            return bare[: max(start - 1, 0)], bare[:start][-1:], code
        if len(sides := _SEPARATOR.split(code)) == 2 and "." not in code and all(map(known_tag, sides)):
            break  # a pair, such as `en-de`
    return bare, "", ""


def _is_one_tag(code: str) -> bool:
    """Return whether it is one language, as `pt-br` and `en-DE` are, and `en-de`, `is_in` and `de_test` are not."""
    if not _natural_tag(code):
        return False
    language, *rest = _SEPARATOR.split(code)
    english = Locale("en")
    if not all(part.title() in english.scripts or part.upper() in english.territories for part in rest):
        return False
    if not rest or (language.islower() and not rest[0].islower()):
        return True
    may_be_two_words = known_tag(rest[0]) or language.lower() in _WORDS
    return not may_be_two_words or is_usual_variety(code)


def matching(wanted: str, found: Collection[str], name: str) -> str | None:
    """Return the file's tag that is closest to the wanted one. Refuse two that are equally close."""
    near = closest(wanted, found)
    if len(near) > 1:
        raise InputError(f"{name} has no {wanted}, but {listed(near)}. Give one of those as the language.")
    return near[0] if near else None


def choose_pair(given: LanguagePair, found: Collection[str], name: str, usual_source: str = "") -> LanguagePair:
    """Two of the languages that a file has. Of two, the first is the source unless something says otherwise."""
    sides = []
    for wanted in (given.source, given.target):
        if (tag := wanted and matching(wanted, found, name)) is None:
            raise InputError(f"{name} has no text in {wanted}. Its languages are {listed(found)}: choose from those.")
        sides.append(tag)
    source, target = sides
    if source and source == target:
        raise InputError(f"Both languages mean {source} in {name}. Choose two of {listed(found)}.")
    others = [tag for tag in found if tag not in sides]
    if not source and usual_source in others:
        others.remove(source := usual_source)
    if len(others) > [source, target].count("") > 0:
        raise InputError(f"{name} has {listed(found)}. Choose two of them as the source and the target language.")
    rest = iter(others)
    return LanguagePair(source=source or next(rest, ""), target=target or next(rest, ""))


def is_reversed(given: LanguagePair, declared: LanguagePair) -> bool:
    """Whether the user wants a file's target as the source."""

    def agreement(own: LanguagePair) -> int:
        sides = (given.source, own.source), (given.target, own.target)
        return sum(closeness(one, other) for one, other in sides if fits(one, other))

    return agreement(declared.reversed()) > agreement(declared)


def listed(choices: Iterable[str]) -> str:
    *most, last = list(choices) or ["none"]
    if len(most) >= 30:
        most, last = most[:30], f"{len(most) - 29:,} more"
    return f"{', '.join(most)} and {last}" if most else last
