"""Languages as files spell them: as tags, as words such as `Deutsch`, and in file names such as `train.de`."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from babel import Locale, localedata

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, closest, fits, folded, is_natural, is_usual_variety, primary

_TAG = re.compile(r"([a-z]{2,3})(-[a-z]{4})?(-[a-z]{2}|-\d{3})?")  # language, script and region
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,34}")
_TEXT_SUFFIX = re.compile(r"(?i)\.(txt|sgml?)$")
_SEPARATOR = re.compile(r"[._ -]")
# Codes of languages that a file's name more often has in another sense.
_ALSO_WORDS = frozenset("am an as be he hi id is it mt my no or so to".split())
_HARDLY_LANGUAGES = frozenset("bak bin del man new ori sub tok".split())
# The languages in which a heading may name a language. Where two have the same word, the later one counts.
_NAMING_LOCALES = ("zh", "ja", "ko", "tr", "uk", "ru", "pl", "nl", "pt", "it", "es", "fr", "de", "en")


def canonical_tag(tag: str) -> str:
    """Return a tag in its usual spelling, `en-US` for `EN_us`, or an empty string if no corpus could have it."""
    tag = tag.strip()
    if folded(tag) in {"any", "und"} or not _LABEL.fullmatch(tag):
        return ""
    match = _TAG.fullmatch(folded(tag))
    if match is None:
        return tag
    language, script, region = match.groups("")
    return language + script.title() + region.upper()


def known_tag(text: str) -> str:
    """Return the text as a canonical tag if its language has a code of two letters, and otherwise an empty string.

    Most of the longer codes are ordinary words too.
    """
    tag = _natural_tag(text)
    return tag if tag and 2 in {len(primary(tag)), len(tag.partition("-")[0])} else ""


def _natural_tag(text: str) -> str:
    """Return the canonical tag, if it is one of a language with a name. A withdrawn code, such as `in`, is none."""
    match = _TAG.fullmatch(folded(text))
    if not match or not is_natural(text) or (len(match[1]) == 2 and match[1] not in Locale("en").languages):
        return ""
    return canonical_tag(text)


def named_language(text: str, hints: Iterable[str] = ()) -> str:
    """Return the code of the language that a word names, `de` for `German` or `Deutsch`, or an empty string.

    The word may be in one of the widespread languages, or in one of `hints`.
    """
    hinted_locales = tuple(code for code in map(primary, filter(None, hints)) if localedata.exists(code))
    return _codes_by_name(hinted_locales).get(text.strip().casefold(), "")


def named_subtag(text: str) -> str:
    """Return the region or script that an English name stands for: `US` for `United States`, or an empty string."""
    english = Locale("en")
    return next((code for code, name in (*english.territories.items(), *english.scripts.items()) if name == text), "")


@cache
def _codes_by_name(hinted_locales: tuple[str, ...]) -> dict[str, str]:
    codes: dict[str, str] = {}
    for locale in (*hinted_locales, *_NAMING_LOCALES):
        codes |= {name.casefold(): code for code, name in Locale(locale).languages.items() if len(code) == 2}
    return codes


def language_ending(name: PurePosixPath) -> str:
    """Return the part of a file's name that stands for its language: `de` in `train.de` and in `train.de.txt`."""
    return _TEXT_SUFFIX.sub("", name.name).rpartition(".")[2]


class _FileName(NamedTuple):
    """A file's name in parts: `manual`, `_` and `pt-BR` for `manual_pt-BR.txt`."""

    stem: str
    separator: str = ""
    code: str = ""  # which may be a language tag


def languages_of_files(names: Sequence[PurePosixPath]) -> list[str]:
    """Return the language that each of a corpus's files has by its name, or an empty string where that is unclear.

    A code that may be a word needs support: `text_it.txt` is Italian beside `text_en.txt`, but not alone.
    """
    split_names = [_split_name(name) for name in names]
    return [_natural_tag(name.code) if _ends_in_language(name, split_names) else "" for name in split_names]


def _ends_in_language(name: _FileName, all_names: Sequence[_FileName]) -> bool:
    word = name.code.lower()
    if word not in _HARDLY_LANGUAGES and word not in _ALSO_WORDS and len(word) != 3:
        return True
    if re.search(rf"(?i)(^|[._])({word}-[a-z]{{2,3}}|[a-z]{{2,3}}-{word})$", name.stem):  # as in `news.en-it.it`
        return True
    if word in _HARDLY_LANGUAGES:
        return False
    siblings = [sibling for sibling in all_names if (sibling.stem, sibling.separator) == (name.stem, name.separator)]
    if any(sibling.code != name.code and known_tag(sibling.code) for sibling in siblings):
        return True
    return name.separator == "." and word != "to"  # as in `train.from` and `train.to`


def _split_name(name: PurePosixPath) -> _FileName:
    bare = _TEXT_SUFFIX.sub("", name.name)
    starts = [0, *(separator.end() for separator in _SEPARATOR.finditer(bare))]
    for start in starts[-3:]:  # the longest first, so that a tag keeps its script and region
        before, code = bare[:start], bare[start:]
        if _is_one_tag(code):
            return _FileName(before[:-1], before[-1:], code)
        pieces = _SEPARATOR.split(code)
        if len(pieces) == 2 and "." not in code and all(map(known_tag, pieces)):
            break  # a pair, such as `en-de`
    return _FileName(bare)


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
    may_be_two_words = known_tag(rest[0]) or language.lower() in _ALSO_WORDS
    return not may_be_two_words or is_usual_variety(code)


def closest_tag(language: str, file_tags: Collection[str], file_name: str) -> str | None:
    """Return the file's tag that is closest to a language, or None if none fits. Raise `InputError` on a tie."""
    nearest = closest(language, file_tags)
    if len(nearest) > 1:
        raise InputError(
            f"{file_name} has no {language}, but {join_choices(nearest)}. Give one of those as the language."
        )
    return nearest[0] if nearest else None


def choose_pair(
    requested: LanguagePair, file_tags: Collection[str], file_name: str, usual_source: str = ""
) -> LanguagePair:
    """Return the file's tags for the requested languages. Raise `InputError` if one is missing or unclear.

    A side that the user has left open gets `usual_source` if it is the source, or else the tag that remains. If both
    are open, the file's first language is the source.
    """

    def tag_for(language: str) -> str:
        tag = closest_tag(language, file_tags, file_name) if language else ""
        if tag is None:
            raise InputError(
                f"{file_name} has no text in {language}. Its languages are {join_choices(file_tags)}: "
                "choose from those."
            )
        return tag

    source, target = tag_for(requested.source), tag_for(requested.target)
    if source and source == target:
        raise InputError(f"Both languages mean {source} in {file_name}. Choose two of {join_choices(file_tags)}.")
    unused = [tag for tag in file_tags if tag not in (source, target)]
    if not source and usual_source in unused:
        source = usual_source
        unused.remove(source)
    num_open_sides = [source, target].count("")
    if 0 < num_open_sides < len(unused):
        raise InputError(
            f"{file_name} has {join_choices(file_tags)}. Choose two of them as the source and the target language."
        )
    remaining = iter(unused)
    return LanguagePair(source=source or next(remaining, ""), target=target or next(remaining, ""))


def is_reversed(requested: LanguagePair, declared: LanguagePair) -> bool:
    """Return whether the user wants what a file declares as its target to be the source."""

    def agreement(direction: LanguagePair) -> int:
        sides = (requested.source, direction.source), (requested.target, direction.target)
        return sum(closeness(language, tag) for language, tag in sides if fits(language, tag))

    return agreement(declared.reversed()) > agreement(declared)
