"""Reading the finished translations of an XLIFF file as a corpus.

A translation with no state at all counts as finished. A machine's counts only once a reviewer has approved it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.files.xml import Element, line_of, stream_elements
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.language_names import canonical_tag
from tolmach.ml.data.formats.tagged_text import TaggedText
from tolmach.ml.data.formats.xliff.model import (
    VERSION_1,
    VERSION_2,
    XliffPair,
    all_segment_markers,
    is_not_to_translate,
)
from tolmach.ml.data.formats.xliff.states import TranslationStatus, pair_statuses, trados_statuses, unfinished_status

_Tags = tuple[str, str]  # of a source and a target; quicker to make and to look up than a `LanguagePair`


class _AlignedText(NamedTuple):
    """A source and its target as plain text, with what the file says of the translation."""

    element: Element  # the pair, or the marker of one of its segments
    source: str
    target: str
    statuses: set[TranslationStatus]
    contents: tuple[Element | None, Element | None] = (None, None)  # the elements that hold the two texts


def read_xliff(request: ReadRequest) -> ParsedCorpus:
    """Read an example from each segment of one language pair, and count the unfinished ones in the report."""
    file, report = request.decoded(), request.report
    all_tags = list(dict.fromkeys(map(_tags_of, _pairs(file))))
    report.declared_languages = list(dict.fromkeys(tag for tags in all_tags for tag in tags if tag))
    with_target = [(source, target) for source, target in all_tags if target]
    declared, is_reversed = _choose_languages(with_target or all_tags or [("", "")], request)

    def examples() -> Iterator[Example]:
        for pair in _pairs(file):
            source_tag, target_tag = tags = _tags_of(pair)
            if target_tag and tags not in is_reversed:
                report.skip("other_languages", line_of(pair.element))
            elif pair.is_header:
                report.skip("header", line_of(pair.element))
            elif source_tag and not any(fits(source_tag, chosen_source) for chosen_source, _ in is_reversed):
                report.skip("other_languages", line_of(pair.element))
            else:
                for text in _aligned_texts(pair):
                    example = Example(line_of(text.element), text.source, text.target)
                    if request.for_memory:
                        example = _with_codes_and_context(example, text, pair)
                    if cause := _cause_to_skip(text):
                        report.skip(cause, example.line)
                    else:
                        yield example.reversed() if is_reversed.get(tags) else example

    return ParsedCorpus(examples(), declared=declared).with_direction(request.languages)


def _with_codes_and_context(example: Example, text: _AlignedText, pair: XliffPair) -> Example:
    """Return an example as a memory keeps it: with its inline codes, and with its resource key as its context."""
    source, target = text.contents
    if source is None or target is None or not (text.source.strip() and text.target.strip()):
        return example
    unit = next(pair.element.iterancestors(f"{{*}}{VERSION_2.unit}"), None)
    context = pair.element.get("resname", "") if unit is None else unit.get("name", "")
    tagged = TaggedText(source, is_tmx=False)
    return Example(example.line, tagged.source, tagged.target(target), annotations={"context": context})


def _pairs(file: TextReader) -> Iterator[XliffPair]:
    return map(XliffPair, stream_elements(file, {VERSION_1.pair, VERSION_2.pair}))


def _tags_of(pair: XliffPair) -> _Tags:
    source, target = pair.languages()
    return canonical_tag(source), canonical_tag(target)


def _aligned_texts(pair: XliffPair) -> Iterator[_AlignedText]:
    """Yield the segments that both sides mark alike, or else the whole pair."""
    source, target = pair.source, pair.target
    source_text = "" if source is None else plain_text(source)
    if target is None:
        yield _AlignedText(pair.element, source_text, "", set())
        return
    statuses = pair_statuses(pair.element, target)
    if target.get("state") == "new" and source_text == plain_text(target):
        statuses.add(TranslationStatus.NEEDS_TRANSLATION)
    statuses_by_mid = {mid: trados_statuses(definition) for mid, definition in pair.trados_definitions.items()}

    source_markers, target_markers = all_segment_markers(pair.segmented_source), all_segment_markers(target)
    sources = {marker.get("mid", ""): marker for marker in source_markers}
    targets = {marker.get("mid", ""): marker for marker in target_markers}
    has_unique_ids = len(sources) == len(source_markers) and len(targets) == len(target_markers)
    if targets and has_unique_ids and targets.keys() <= sources.keys():
        for mid, marker in sources.items():
            segment_statuses = statuses | statuses_by_mid.get(mid, set())
            translation = plain_text(targets[mid]) if mid in targets else ""
            yield _AlignedText(marker, plain_text(marker), translation, segment_statuses, (marker, targets.get(mid)))
        return

    # As a whole, a paragraph is only as finished as its least finished segment.
    statuses = statuses.union(*filter(unfinished_status, statuses_by_mid.values()))
    are_translated = [bool(plain_text(marker).strip()) for marker in target_markers]
    if any(are_translated) and not all(are_translated):
        statuses.add(TranslationStatus.NEEDS_TRANSLATION)
    yield _AlignedText(pair.element, source_text, plain_text(target), statuses, (source, target))


def _cause_to_skip(text: _AlignedText) -> str | None:
    """Return the cause under which the report counts a text that is not to be learned from, or else None."""
    if is_not_to_translate(text.element):
        return "not_to_translate"
    status = unfinished_status(text.statuses)
    if status is TranslationStatus.DRAFT and text.target.strip() in {"", text.source.strip()}:
        status = TranslationStatus.NEEDS_TRANSLATION  # nobody has begun
    return status.value if status else None


def _choose_languages(file_tags: list[_Tags], request: ReadRequest) -> tuple[LanguagePair, dict[_Tags, bool]]:
    """Return the corpus's languages, and for each of the file's pairs of tags that fits them, whether it is reversed.

    A file may have several, because in XLIFF 1.2 each `file` element has its own.
    """
    directions = {tags: LanguagePair(source=tags[0], target=tags[1]) for tags in file_tags}
    if len(file_tags) == 1:
        return directions[file_tags[0]], {file_tags[0]: False}
    languages = _complete_languages(request.languages, list(directions.values()))
    is_reversed = {
        tags: not languages.fits(direction)
        for tags, direction in directions.items()
        if languages.fits(direction) or languages.fits(direction.reversed())
    }
    if not is_reversed:
        choices = join_choices(map(str, directions.values()))
        raise InputError(f"{request.name} has {choices}. Give the source and the target language of one.")
    return languages, is_reversed


def _complete_languages(requested: LanguagePair, directions: list[LanguagePair]) -> LanguagePair:
    """Fill in a side that the user has left open, if the directions that remain are all varieties of one."""
    if requested.source and requested.target:
        return requested
    candidates = [
        direction
        for direction in directions
        if (not requested.source or fits(requested.source, direction.source))
        and (not requested.target or fits(requested.target, direction.target))
    ]
    broadest = min(candidates, key=lambda direction: len(str(direction)), default=requested)
    return broadest if all(map(broadest.fits, candidates)) else requested
