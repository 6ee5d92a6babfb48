"""Exact matches: which entry is one for a source, and its target with numbers, placeholders and tags up to date."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tolmach.ml.core.matching import PLACEABLE, literal_key, match_words, pattern_key, similarity
from tolmach.ml.core.memory import Entry
from tolmach.ml.translation.markup.icu.plurals import plural_rules
from tolmach.ml.translation.results import Match

_DIGIT = re.compile(r"[0-9]")
_TAG_NAME = re.compile(r"</?([\w:.-]+)")
_MAX_COUNT_DIGITS = 18  # a longer number counts nothing


class ExactMatch(NamedTuple):
    """The translation that a memory has for a source."""

    text: str
    match: Match  # the entry as it is stored
    is_repaired: bool  # whether a number, a placeholder or a tag had to be changed


class _Placeable(NamedTuple):
    text: str
    opening_tag: str  # of a closing tag, which tells it from others that are spelt alike


def find_exact_match(source: str, entries: Sequence[Entry], target_language: str) -> ExactMatch | None:
    """Return the translation by the first entry that has this source, or that can be repaired to have it.

    The translation has the white space around it that the source has.
    """
    for entry in entries:
        if entry.source == source:
            return ExactMatch(entry.target, Match(source=source, target=entry.target, similarity=1), False)
        target = _repaired_target(entry, source, target_language)
        if target is not None:
            start, end = len(source) - len(source.lstrip()), len(source.rstrip())
            entry_similarity = similarity(match_words(source), match_words(entry.source))
            match = Match(source=entry.source, target=entry.target, similarity=round(entry_similarity, 3))
            return ExactMatch(source[:start] + target.strip() + source[end:], match, target != entry.target)
    return None


def _repaired_target(entry: Entry, source: str, language: str) -> str | None:
    """Return the entry's target with the source's placeables in place of its own, or None if that is not safe."""
    if pattern_key(entry.source) != pattern_key(source):
        return None
    old, new = (_placeables(literal_key(text)) for text in (entry.source, source))
    if len(old) != len(new):
        return None
    replacements = dict(zip(old, new, strict=True))
    if [replacements[placeable] for placeable in old] != new:  # two that were alike now differ, and may have moved
        return None
    changed = {placeable: replacement for placeable, replacement in replacements.items() if placeable != replacement}
    in_source, in_target = Counter(old), Counter(_placeables(entry.target))
    for placeable, replacement in changed.items():
        if in_target[placeable] != in_source[placeable]:  # the translator has rewritten it
            return None
        if placeable.text[0].isdigit() and not _takes_same_words(placeable.text, replacement.text, language):
            return None
    updated = (changed.get(placeable, placeable).text for placeable in _placeables(entry.target))
    return PLACEABLE.sub(lambda _: next(updated), entry.target)


def _placeables(text: str) -> list[_Placeable]:
    """Return a text's numbers, placeholders and tags in order."""
    placeables = []
    open_tags = defaultdict[str, list[str]](list)  # by name
    for found in PLACEABLE.finditer(text):
        name = _TAG_NAME.match(found[0])
        opening_tag = ""
        if name and found.lastgroup == "opening_tag":
            open_tags[name[1]].append(found[0])
        elif name and found.lastgroup == "closing_tag" and open_tags[name[1]]:
            opening_tag = open_tags[name[1]].pop()
        placeables.append(_Placeable(found[0], opening_tag))
    return placeables


def _takes_same_words(old: str, new: str, language: str) -> bool:
    """Return whether one number can stand in another's place in a translation.

    Whole numbers must have the same plural form. Any other must have the same separators, which a language may change.
    """
    if not (old.isdigit() and new.isdigit()):
        return _DIGIT.sub("", old) == _DIGIT.sub("", new)
    rules = plural_rules(language, "plural")
    if rules is None or max(len(old), len(new)) > _MAX_COUNT_DIGITS:
        return (old == "1") == (new == "1")
    return rules.category_of(int(old)) == rules.category_of(int(new))
