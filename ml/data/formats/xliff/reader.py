"""XLIFF 1.2, whose pairs are `trans-unit`s or their marked segments, and XLIFF 2, whose pairs are `segment`s."""

from collections.abc import Iterator
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.xml import XML_LANG, Element, children, elements, inherited, line_of
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.xliff.states import Mark, cause_to_skip, trados_marks, unit_marks

_UNITS = {"trans-unit", "segment"}
_Pair = tuple[str, str]


class _Segment(NamedTuple):
    element: Element  # the unit, or a `mrk` of its `seg-source`
    source: str
    target: str
    marks: set[Mark]


def read(request: ReadRequest) -> ParsedCorpus:
    text, report = request.text(), request.report
    pairs = list(dict.fromkeys(map(_languages, elements(text, _UNITS))))
    report.declared_languages = list(dict.fromkeys(tag for pair in pairs for tag in pair if tag))
    declared, is_reversed = _choose([pair for pair in pairs if pair[1]] or pairs or [("", "")], request)

    def examples() -> Iterator[Example]:
        for unit in elements(text, _UNITS):
            languages = _languages(unit)
            if languages[1] and languages not in is_reversed:
                report.skip("other_languages", line_of(unit))
            elif unit.get("restype") == "x-gettext-domain-header":
                report.skip("header", line_of(unit))
            elif languages[0] and not any(fits(languages[0], pair[0]) for pair in is_reversed):
                report.skip("other_languages", line_of(unit))
            else:
                for segment in _segments(unit):
                    example = Example(line_of(segment.element), segment.source, segment.target)
                    if cause := _cause_to_skip(segment):
                        report.skip(cause, example.line)
                    else:
                        yield example.reversed() if is_reversed.get(languages) else example

    return ParsedCorpus(examples(), declared=declared).with_direction(request.given)


def _segments(unit: Element) -> Iterator[_Segment]:
    """Yield the segments that both sides mark alike, or else the whole unit."""
    source, target = unit.find("{*}source"), unit.find("{*}target")
    source_text = "" if source is None else plain_text(source)
    if target is None:
        yield _Segment(unit, source_text, "", set())
        return
    marks, marks_by_id = unit_marks(unit, target), trados_marks(unit)
    if target.get("state") == "new" and source_text == plain_text(target):
        marks.add(Mark.NEEDS_TRANSLATION)

    source_segments, target_segments = _marked_segments(unit.find("{*}seg-source")), _marked_segments(target)
    sources = {segment.get("mid", ""): segment for segment in source_segments}
    targets = {segment.get("mid", ""): plain_text(segment) for segment in target_segments}
    has_unique_ids = (len(sources), len(targets)) == (len(source_segments), len(target_segments))
    if targets and has_unique_ids and targets.keys() <= sources.keys():
        for mid, segment in sources.items():
            yield _Segment(segment, plain_text(segment), targets.get(mid, ""), marks | marks_by_id.get(mid, set()))
        return

    # As a whole, a paragraph is only as finished as its least finished segment.
    marks = marks.union(*filter(cause_to_skip, marks_by_id.values()))
    if len({bool(plain_text(segment).strip()) for segment in target_segments}) > 1:
        marks.add(Mark.NEEDS_TRANSLATION)
    yield _Segment(unit, source_text, plain_text(target), marks)


def _marked_segments(side: Element | None) -> list[Element]:
    return [] if side is None else [mark for mark in side.iter("{*}mrk") if mark.get("mtype") == "seg"]


def _cause_to_skip(segment: _Segment) -> str | None:
    if inherited(segment.element, "translate") == "no":
        return "not_to_translate"
    cause = cause_to_skip(segment.marks)
    if cause == "draft" and segment.target.strip() in {"", segment.source.strip()}:
        return "needs_translation"  # nobody has begun
    return cause


def _languages(unit: Element) -> _Pair:
    def of(side: str, attribute: str) -> str:
        own = "".join(element.get(XML_LANG, "") for element in children(unit, side)[:1])
        return language_names.canonical_tag(inherited(unit, f"{side}-language") or inherited(unit, attribute) or own)

    return of("source", "srcLang"), of("target", "trgLang")


def _choose(pairs: list[_Pair], request: ReadRequest) -> tuple[LanguagePair, dict[_Pair, bool]]:
    """Return the corpus's languages, and for each pair that belongs to it, whether that lies the other way round.

    In XLIFF 1.2, each `file` has its own languages.
    """
    given = request.given
    directions = {pair: LanguagePair(source=pair[0], target=pair[1]) for pair in pairs}
    if len(pairs) == 1:
        return directions[pairs[0]], {pairs[0]: False}
    if given.source and given.target:
        wanted = given
    else:
        candidates = [own for own in directions.values() if not given.source or fits(given.source, own.source)]
        candidates = [own for own in candidates if not given.target or fits(given.target, own.target)]
        broadest = min(candidates, key=lambda own: len(str(own)), default=given)
        wanted = broadest if all(map(broadest.fits, candidates)) else given
    is_reversed = {
        pair: not wanted.fits(direction)
        for pair, direction in directions.items()
        if wanted.fits(direction) or wanted.fits(direction.reversed())
    }
    if not is_reversed:
        choices = language_names.listed(map(str, directions.values()))
        raise InputError(f"{request.name} has {choices}. Give the source and the target language of one.")
    return wanted, is_reversed
