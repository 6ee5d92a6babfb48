"""Formats in which each text is labelled with its language: TMX, and the XML of WMT's test sets since 2021."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closest, fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.files.xml import XML_LANG, Element, children, line_of, stream_elements
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, example_with_references
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.language_names import canonical_tag, choose_pair, closest_tag
from tolmach.ml.data.formats.tmx_entries import annotated_example

_CACHED_TAG_LISTS = 1000
_MAX_LANGUAGES = 500

_cached_canonical_tag = lru_cache(canonical_tag)

_TagList = tuple[str, ...]  # the languages of one unit's texts, in their order


class MultilingualUnit(NamedTuple):
    """One text in any number of languages."""

    line: int
    texts: list[tuple[str, str]]  # each a language and a text
    segments: Sequence[Element] = ()  # in TMX, the element of each text, which lasts until the next unit is read


def tmx_units(file: TextReader) -> Iterator[MultilingualUnit]:
    """Yield each unit of a TMX file, with all its languages."""
    for unit in stream_elements(file, {"tu"}):
        texts, segments = [], []
        for variant in children(unit, "tuv"):
            tag = _cached_canonical_tag(variant.get(XML_LANG) or variant.get("lang", ""))  # TMX 1.1 has `lang`
            for segment in children(variant, "seg"):
                texts.append((tag, plain_text(segment)))
                segments.append(segment)
        yield MultilingualUnit(line_of(unit), texts, segments)


def read_tmx(request: ReadRequest) -> ParsedCorpus:
    """Read two languages of a translation memory in TMX."""
    file = request.decoded()
    first = next(stream_elements(file, {"header", "tu"}), None)
    usual_source = "" if first is None else canonical_tag(first.get("srclang", ""))
    return _read_units(request, lambda: tmx_units(file), usual_source)


def read_wmt_xml(request: ReadRequest) -> ParsedCorpus:
    """Read the sources and references of a WMT test set. The systems' outputs in it are passed over."""
    file = request.decoded()

    def units() -> Iterator[MultilingualUnit]:
        for document in stream_elements(file, {"doc"}):
            by_id: dict[str, MultilingualUnit] = {}
            for side in children(document, "src") + children(document, "ref"):
                tag = canonical_tag(side.get("lang", ""))
                for number, segment in enumerate(side.iter("{*}seg"), 1):
                    unit = by_id.setdefault(segment.get("id", str(number)), MultilingualUnit(line_of(segment), []))
                    unit.texts.append((tag, plain_text(segment)))
            yield from by_id.values()

    first = next(stream_elements(file, {"src"}), None)
    return _read_units(request, units, "" if first is None else canonical_tag(first.get("lang", "")))


def _read_units(
    request: ReadRequest, units: Callable[[], Iterator[MultilingualUnit]], usual_source: str
) -> ParsedCorpus:
    """Read the pairs of two languages. Each unit may spell them in its own way: `en` in one, `en-US` in the next."""
    requested, report = request.languages, request.report
    tag_lists = _distinct_tag_lists(units(), requested)
    file_tags = list(dict.fromkeys(tag for tags in tag_lists for tag in tags))
    report.declared_languages = file_tags
    if len(file_tags) > _MAX_LANGUAGES:
        raise InputError(f"{request.name} has more than {_MAX_LANGUAGES} languages. Export only the two that you need.")
    if not file_tags:
        return ParsedCorpus(Example(unit.line, "", "") for unit in units())
    pair = _choose_languages(request, file_tags, tag_lists, usual_source)
    # What the user has asked for bounds what a unit may have: `en` admits `en-GB`, and `en-US` does not.
    source_language, target_language = requested.source or pair.source, requested.target or pair.target

    @lru_cache(_CACHED_TAG_LISTS)
    def side_tags(tags: _TagList) -> tuple[str | None, str | None]:
        """Return a unit's own tags for the source and the target."""
        if pair.source == pair.target:
            return (pair.source, pair.target) if pair.source in tags else (None, None)
        sources = [tag for tag in tags if _is_closer(tag, source_language, target_language)]
        targets = [tag for tag in tags if _is_closer(tag, target_language, source_language)]
        return closest_tag(source_language, sources, request.name), closest_tag(target_language, targets, request.name)

    def examples() -> Iterator[Example]:
        for line, texts, segments in units():
            tags = tuple(tag for tag, _ in texts)
            source_tag, target_tag = side_tags(tags)
            if request.for_memory and segments and source_tag and target_tag:
                source_index = tags.index(source_tag)
                others = [index for index, tag in enumerate(tags) if tag == target_tag and index != source_index]
                if others:
                    yield annotated_example(line, segments[source_index], segments[others[0]])
                else:
                    report.skip("without_target", line)
            elif source_tag and (target_tag or not pair.target):
                source, *rest = [text for tag, text in texts if tag == source_tag]
                references = rest if source_tag == target_tag else [text for tag, text in texts if tag == target_tag]
                yield example_with_references(line, source, references)
            elif set(tags) - {source_tag, target_tag}:
                report.skip("other_languages", line)
            else:
                report.skip("without_target" if source_tag else "without_source", line)

    return ParsedCorpus(examples(), is_parallel=bool(pair.target), declared=pair)


def _distinct_tag_lists(units: Iterable[MultilingualUnit], requested: LanguagePair) -> Collection[_TagList]:
    """Return the lists of tags that units have, up to the first unit that has the very tags that are requested."""
    tag_lists: dict[_TagList, None] = {}
    requested_tags = {canonical_tag(requested.source), canonical_tag(requested.target)}
    for unit in units:
        tags = tuple(tag for tag, _ in unit.texts if tag)
        tag_lists[tags] = None
        if len(requested_tags) == 2 and requested_tags <= set(tags):
            break
    return tag_lists


def _choose_languages(
    request: ReadRequest, file_tags: list[str], tag_lists: Collection[_TagList], usual_source: str
) -> LanguagePair:
    requested = request.languages
    if len(file_tags) == 1 and any(len(tags) > 1 for tags in tag_lists):  # one language twice, as in correction
        (tag,) = file_tags
        if all(fits(language, tag) for language in (requested.source, requested.target) if language):
            return LanguagePair(source=tag, target=tag)
    choices = _merge_spellings(file_tags, tag_lists, requested)
    usual = closest(usual_source, choices)
    return choose_pair(requested, choices, request.name, usual[0] if len(usual) == 1 else "")


def _merge_spellings(file_tags: list[str], tag_lists: Collection[_TagList], requested: LanguagePair) -> list[str]:
    """Return one tag for each language. Tags that fit a broader one are one language, unless a unit has two of them."""
    languages = list(file_tags)
    requested_tags = [requested.source, requested.target]
    for broad in [*requested_tags, *sorted(file_tags, key=len)]:
        if broad not in languages and broad not in requested_tags:  # it has been merged into another
            continue
        spellings = {tag for tag in languages if len(tag) >= len(broad) and fits(broad, tag)}
        if len(spellings) > 1 and all(len(spellings.intersection(tags)) < 2 for tags in tag_lists):
            languages = list(dict.fromkeys(canonical_tag(broad) if tag in spellings else tag for tag in languages))
    return languages


def _is_closer(tag: str, language: str, other_language: str) -> bool:
    """Return whether a tag fits the language, and better than it fits the other, as `en-GB` does beside `en`."""
    return closest(tag, [language, other_language]) == [language]
