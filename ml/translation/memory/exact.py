"""Exact matches: which entry is one for a source, and its target with numbers, placeholders and tags up to date."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tolmach.ml.core.matching import PLACEABLE, literal_key, match_words, pattern_key, similarity
from tolmach.ml.core.memory import Entry
from tolmach.ml.translation.markup.attributes import names_with_text, read_attributes
from tolmach.ml.translation.markup.html import HTML
from tolmach.ml.translation.markup.icu.plurals import plural_rules
from tolmach.ml.translation.markup.scope import says_to_translate
from tolmach.ml.translation.markup.tree import MarkupElement
from tolmach.ml.translation.results import Match

_DIGIT = re.compile(r"[0-9]")
_TAG_NAME = re.compile(r"</?([\w:.-]+)")
_BLANK_LINES = re.compile(r"\n\s*\n")
_ICU_HEAD = re.compile(r",\s*+(?:plural|selectordinal|select)\s*+,")
_MAX_COUNT_DIGITS = 18  # a longer number counts nothing


class ExactMatch(NamedTuple):
    """The translation that a memory has for a source."""

    text: str
    match: Match  # the entry as it is stored
    is_repaired: bool  # whether a number, a placeholder or a tag had to be changed


class _Placeable(NamedTuple):
    text: str
    opening_tag: str  # of a closing tag, which tells it from others that are spelt alike


def find_exact_match(
    source: str, entries: Sequence[Entry], target_language: str, ignore_tags: Sequence[str] = ()
) -> ExactMatch | None:
    """Return the translation by the first entry that has this source, or that can be repaired to have it.

    The translation has the white space around it that the source has.
    """
    for entry in entries:
        if entry.source == source:
            return ExactMatch(entry.target, Match(source=source, target=entry.target, similarity=1), False)
        target = _repaired_target(entry, source, target_language, ignore_tags)
        if target is not None:
            start, end = len(source) - len(source.lstrip()), len(source.rstrip())
            entry_similarity = similarity(match_words(source), match_words(entry.source))
            match = Match(source=entry.source, target=entry.target, similarity=round(entry_similarity, 3))
            return ExactMatch(source[:start] + target.strip() + source[end:], match, target != entry.target)
    return None


def _repaired_target(entry: Entry, source: str, language: str, ignore_tags: Sequence[str]) -> str | None:
    """Return the entry's target with the source's placeables in place of its own, or None if that is not safe."""
    if pattern_key(entry.source) != pattern_key(source):
        return None
    if len(_BLANK_LINES.findall(entry.source.strip())) != len(_BLANK_LINES.findall(source.strip())):
        return None  # it has other paragraphs, and is not merely wrapped otherwise
    old, new = (_placeables(literal_key(text)) for text in (entry.source, source))
    if len(old) != len(new):
        return None
    replacements = dict(zip(old, new, strict=True))
    if [replacements[placeable] for placeable in old] != new:  # two that were alike now differ, and may have moved
        return None
    changed = {placeable: replacement for placeable, replacement in replacements.items() if placeable != replacement}
    in_source, in_target = Counter(old), Counter(_placeables(entry.target))
    has_own_number = any(placeable.text[0].isdigit() for placeable in in_target - in_source)
    has_branches = bool(_ICU_HEAD.search(source))
    for placeable, replacement in changed.items():
        if placeable.text[0].isdigit() and has_own_number:  # which may follow from it, as miles do from kilometres
            return None
        if placeable.text[0] == "{" and has_branches:  # `{File}` may be a branch, and no variable
            return None
        if _meaning(placeable.text, ignore_tags) != _meaning(replacement.text, ignore_tags):
            return None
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


def _meaning(placeable: str, ignore_tags: Sequence[str]) -> tuple[bool, list[str]]:
    """Return what a tag means for a translation: whether its content is left alone, and its own text and language."""
    tag = _TAG_NAME.match(placeable)
    if not tag or placeable.startswith("</"):
        return False, []
    name, attributes = tag[1].lower(), read_attributes(placeable)
    is_ignored = any(ignored.lower() in {name, name.rpartition(":")[2]} for ignored in ignore_tags)
    says_no = says_to_translate(MarkupElement(name, HTML, 0, placeable, attributes=attributes)) is False
    names = [*names_with_text(name, attributes, shares_name=False), *sorted(attributes.keys() & {"lang", "xml:lang"})]
    is_left_alone = (is_ignored or says_no or name in HTML.untranslated) and not placeable.endswith("/>")
    return is_left_alone, [attributes[name].value for name in names]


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
