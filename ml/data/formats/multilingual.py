"""Files in which each text is labelled with its language."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closest, fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, example

_CACHED_LAYOUTS = 1000
_MAX_LANGUAGES = 500


class MultilingualUnit(NamedTuple):
    line: int
    texts: list[tuple[str, str]]  # each with its language


def read_units(
    request: ReadRequest, units: Callable[[], Iterator[MultilingualUnit]], usual_source: str
) -> ParsedCorpus:
    """Read the pairs of two languages. Each unit may spell them in its own way: `en` in one, `en-US` in the next."""
    given, report = request.given, request.report
    layouts = _layouts(units(), given)
    found = report.declared_languages = list(dict.fromkeys(tag for layout in layouts for tag in layout))
    if len(found) > _MAX_LANGUAGES:
        raise InputError(f"{request.name} has more than {_MAX_LANGUAGES} languages. Export only the two that you need.")
    if not found:
        return ParsedCorpus(Example(unit.line, "", "") for unit in units())
    is_repeated = any(len(layout) > 1 for layout in layouts)
    if len(found) == 1 and is_repeated and all(fits(tag, *found) for tag in (given.source, given.target) if tag):
        pair = LanguagePair(source=found[0], target=found[0])  # as in spelling correction
    else:
        choices = _distinct_languages(found, layouts, given)
        usual = closest(usual_source, choices)
        pair = language_names.choose_pair(given, choices, request.name, usual[0] if len(usual) == 1 else "")
    # What the user has asked for bounds what a unit may have: `en` admits `en-GB`, and `en-US` does not.
    wanted = LanguagePair(source=given.source or pair.source, target=given.target or pair.target)

    @lru_cache(_CACHED_LAYOUTS)
    def sides(layout: tuple[str, ...]) -> tuple[str | None, str | None]:
        """Return a unit's own tags for the source and the target."""
        if pair.source == pair.target:
            return (pair.source, pair.target) if pair.source in layout else (None, None)
        sources = [tag for tag in layout if _is_side(tag, wanted.source, wanted.target)]
        targets = [tag for tag in layout if _is_side(tag, wanted.target, wanted.source)]
        return language_names.matching(wanted.source, sources, request.name), language_names.matching(
            wanted.target, targets, request.name
        )

    def examples() -> Iterator[Example]:
        for line, texts in units():
            layout = tuple(language for language, _ in texts)
            source_tag, target_tag = sides(layout)
            if source_tag and (target_tag or not pair.target):
                source, *rest = [text for language, text in texts if language == source_tag]
                references = [text for language, text in texts if language == target_tag]
                yield example(line, source, rest if source_tag == target_tag else references)
            elif set(layout) - {source_tag, target_tag}:
                report.skip("other_languages", line)
            else:
                report.skip("without_target" if source_tag else "without_source", line)

    return ParsedCorpus(examples(), bool(pair.target), pair)


def _layouts(units: Iterable[MultilingualUnit], given: LanguagePair) -> Collection[tuple[str, ...]]:
    """Return the sequences of tags that units have, up to the first unit that has the very tags that are given."""
    layouts: dict[tuple[str, ...], None] = {}
    wanted = {language_names.canonical_tag(given.source), language_names.canonical_tag(given.target)}
    for unit in units:
        layout = tuple(language for language, _ in unit.texts if language)
        layouts[layout] = None
        if len(wanted) == 2 and wanted <= set(layout):
            break
    return layouts


def _distinct_languages(found: list[str], layouts: Collection[tuple[str, ...]], given: LanguagePair) -> list[str]:
    """Return one tag for each language. Tags that fit a broader one are one language, unless a unit has two of them."""
    languages = list(found)
    for broad in [given.source, given.target, *sorted(found, key=len)]:
        is_candidate = broad in languages or broad in {given.source, given.target}
        spellings = {tag for tag in languages if is_candidate and len(tag) >= len(broad) and fits(broad, tag)}
        if len(spellings) > 1 and all(len(spellings.intersection(layout)) < 2 for layout in layouts):
            languages = list(
                dict.fromkeys(language_names.canonical_tag(broad) if tag in spellings else tag for tag in languages)
            )
    return languages


def _is_side(tag: str, language: str, other_language: str) -> bool:
    """Return whether a tag stands for this side. Between `en` and `en-GB`, it stands for the closer one."""
    return closest(tag, [language, other_language]) == [language]
