"""Which segments a reviewed one bears on, and translating those again with it.

The work has a bound, whatever the document's size, because a reviewer waits for it.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.matching import PLACEABLE, literal_key, match_words, pattern_key
from tolmach.ml.core.memory import Entry, Memory
from tolmach.ml.translation.documents.document import Provenance, TranslatableDocument, translate_units
from tolmach.ml.translation.documents.edits import checked_target
from tolmach.ml.translation.documents.segments import Segment
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.results import Match, Translation

MIN_SIMILARITY = 0.5
MAX_REPETITIONS, _MAX_REPEATED_CHARACTERS = 200, 20_000  # which the memory answers, as a rule without the model
MAX_SIMILAR, _MAX_SIMILAR_CHARACTERS = 10, 2000

_MAX_SKETCH_WORDS = 200
_FIRST_CODE_POINT, _NUM_CODE_POINTS = 0x3000, 0xA000  # among which are no line breaks and no surrogates


def sketch(source: str) -> str:
    """Return a character for each word of a source, so that a whole document is compared in a few milliseconds.

    All numbers, placeholders and tags count as the same word.
    """
    words = match_words(PLACEABLE.sub(" 0 ", source))[:_MAX_SKETCH_WORDS]
    return "".join(chr(_FIRST_CODE_POINT + zlib.crc32(word.encode()) % _NUM_CODE_POINTS) for word in words)


def similar_numbers(number: int, sketches: Sequence[str]) -> list[int]:
    """Return the numbers of the segments whose sources are like this one's, the most alike first, then the nearest."""
    found = process.extract(
        sketches[number - 1],
        sketches,
        scorer=Levenshtein.normalized_similarity,
        score_cutoff=MIN_SIMILARITY,
        limit=None,
    )
    ranked = sorted((-similarity, abs(index + 1 - number), index + 1) for _, similarity, index in found)
    return [other for _, _, other in ranked if other != number]


@dataclass(frozen=True)
class AffectedSegments:
    """What a review means for the segments that are like the reviewed one."""

    copies: list[Segment]  # with the same source and context, which have its translation already
    to_translate: list[Segment]


def affected_by(reviewed: Segment, unreviewed: Iterable[Segment]) -> AffectedSegments:
    """Choose among the segments that are like a reviewed one, which come the most alike first."""
    copies: list[Segment] = []
    repetitions: list[Segment] = []
    similar: list[Segment] = []
    pattern = pattern_key(reviewed.source)
    for segment in unreviewed:
        if (segment.source, segment.context) == (reviewed.source, reviewed.context):
            provenance = Provenance("memory", 1.0, is_context_match=not segment.is_block)
            matches = [Match(source=reviewed.source, target=reviewed.target, similarity=1)]
            copies.append(replace(segment, target=reviewed.target, provenance=provenance, matches=matches, warnings=()))
        elif segment.first_form == reviewed.first_form and segment.source == reviewed.source:
            continue  # another plural form, which is there in order to differ
        elif pattern_key(segment.source) == pattern and not segment.provenance.is_context_match:
            repetitions.append(segment)
        elif segment.provenance.origin == "model":
            similar.append(segment)
    to_translate = _within(repetitions, MAX_REPETITIONS, _MAX_REPEATED_CHARACTERS)
    return AffectedSegments(copies, to_translate + _within(similar, MAX_SIMILAR, _MAX_SIMILAR_CHARACTERS))


def translate_again(
    segments: Sequence[Segment],
    document_type: type[TranslatableDocument],
    options: TextOptions,
    languages: LanguagePair,
    translate: Callable[[list[str], list[MessageSyntax]], list[Translation]],
    memory: Memory,
) -> list[Segment]:
    """Return the segments with new translations, by a `translate` that uses `memory`. A block may be left out."""
    units = [segment.as_unit() for segment in segments]
    translations = translate_units(units, options, languages, translate, memory)
    revised = (
        segment.with_translation(document_type.usable(unit.text, translation))
        for segment, unit, translation in zip(segments, units, translations, strict=True)
    )
    return [segment for segment in revised if segment]


def fits(old: Segment, new: Segment, options: TextOptions, languages: LanguagePair) -> bool:
    """Return whether a new translation can stand in the old one's place.

    The model's translation of a message always can. That of a block, or one from a memory, was made for another place.
    """
    if new.provenance.origin == "model" and not new.is_block:
        return True
    try:
        return checked_target(old, new.target, options, languages, force=True) == new.target
    except InputError:
        return False


@dataclass(frozen=True)
class LayeredMemory:
    """A document's reviewed segments, on top of a memory that they have not been written to."""

    upper: Memory
    lower: Memory

    def exact_entries(self, queries: Sequence[tuple[str, str]]) -> list[list[Entry]]:
        """Return the entries of both in the order of `Memory`, and among equals those of the upper first."""
        layers = zip(queries, self.upper.exact_entries(queries), self.lower.exact_entries(queries), strict=True)
        return [_closest_first(upper + lower, *query) for query, upper, lower in layers]

    def similar_entries(self, sources: Sequence[str]) -> list[list[Entry]]:
        """Return the entries of both, without those of the lower that the upper corrects."""
        merged = []
        for upper, lower in zip(self.upper.similar_entries(sources), self.lower.similar_entries(sources), strict=True):
            corrected = {(literal_key(entry.source), entry.context) for entry in upper}
            merged.append(upper + [e for e in lower if (literal_key(e.source), e.context) not in corrected])
        return merged


def _closest_first(entries: list[Entry], source: str, context: str) -> list[Entry]:
    key = literal_key(source)
    return sorted(entries, key=lambda entry: (literal_key(entry.source) != key, entry.context != context))


def _within(segments: list[Segment], max_count: int, max_characters: int) -> list[Segment]:
    """Return the first segments that fit into both bounds."""
    chosen: list[Segment] = []
    for segment in segments:
        if len(chosen) < max_count and len(segment.source) <= max_characters:
            chosen.append(segment)
            max_characters -= len(segment.source)
    return chosen
