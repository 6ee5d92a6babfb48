"""Where a passage's inline elements go in its translation.

Each element goes around the run of words that stands most for the words that it held. Children are placed within
their parent and apart from each other, so the result is well formed whatever the model wrote.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.translation.output.alignment import max_sum_run
from tolmach.ml.translation.passages import Fragment, InlineElement, Range
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis
from tolmach.ml.translation.words import Matrix, Word, needs_space

_BELONGS = 0.5  # of a word's alignment, to count as inside an element
_PROTECTED = 3.0  # the gain of a protected span inside its element, which outweighs a few doubtful words
_FIXED = 1e4  # the gain of text between sentences, which nothing outweighs
_TOUCHING = 2  # how much more the word counts that a lone tag touched, than one beyond a space


@dataclass(slots=True, eq=False)
class OutputChunk:
    """A piece of the output that no tag can divide: a word of a translated sentence, or text between sentences."""

    space: list[Fragment]  # before it
    content: list[Fragment]
    segment: Range  # of the passage: its sentence, or its own range
    copied: Range | None = None  # what it copies of the passage, which ties it to the element that held that
    word: Word | None = None
    hypothesis: CheckedHypothesis | None = None


class ElementPlace(NamedTuple):
    """The range of chunks that an element holds. If it is empty, the element stands before the chunk `start`."""

    start: int
    end: int
    child: int  # the element's index among its siblings


def place_children(parent: InlineElement, chunks: Sequence[OutputChunk], start: int, end: int) -> list[ElementPlace]:
    """Return a place for each child, in the order of the output, within the parent's chunks from `start` to `end`."""
    places = _place_around_words(parent.children, chunks, start, end)
    placed = {place.child for place in places}
    gaps: list[ElementPlace] = []
    earliest = start  # those without words keep their order
    for index, element in enumerate(parent.children):
        if index in placed:
            continue
        if element.start == parent.start or element.end == parent.end:
            gap = start if element.start == parent.start else end
        else:
            gap = _best_gap(element, chunks)
        gap = min(max(gap, earliest), end)
        around = bisect_left(places, (gap,)) - 1
        if around >= 0 and gap < places[around].end:  # never within a sibling
            sibling = places[around]
            gap = sibling.start if index < sibling.child and sibling.start >= earliest else sibling.end
        gaps.append(ElementPlace(gap, gap, index))
        earliest = gap
    return sorted(places + gaps)


def _place_around_words(
    elements: Sequence[InlineElement], chunks: Sequence[OutputChunk], start: int, end: int
) -> list[ElementPlace]:
    """Return the places of the elements that hold words.

    The element that is surest of its words chooses first. One for which no word is left gets no place.
    """
    candidates = []
    for index, element in enumerate(elements):
        first = bisect_right(chunks, element.start, start, end, key=lambda chunk: chunk.segment[1])
        last = bisect_left(chunks, element.end, start, end, key=lambda chunk: chunk.segment[0])
        if element.start < element.end and first < last:
            gains = _gains(element, chunks[first:last])
            candidates.append((max_sum_run(gains)[2], index, first, gains))

    places: list[ElementPlace] = []
    is_free = np.ones(end - start, bool)
    for _, index, offset, gains in sorted(candidates, key=lambda candidate: -candidate[0]):
        is_available = is_free[offset - start : offset - start + len(gains)]  # a view, so it can take the chunks
        if (is_available & (gains >= -_BELONGS)).any():
            first, last, _ = max_sum_run(np.where(is_available, gains, -_FIXED * (len(gains) + 1)))
            if first > 0 and is_available[first - 1] and _begins_within_compound(chunks, offset + first):
                first -= 1
            is_available[first:last] = False
            places.append(ElementPlace(offset + first, offset + last, index))
    return sorted(places)


def _begins_within_compound(chunks: Sequence[OutputChunk], index: int) -> bool:
    """Return whether a chunk is a hyphen after a translated word, which an element would cut off: `E<b>-Mail</b>`."""
    word, previous = chunks[index].word, chunks[index - 1]
    return bool(word and word.text == "-" and not word.space and previous.word and not previous.copied)


def _gains(element: InlineElement, chunks: Sequence[OutputChunk]) -> Matrix:
    """Return how much each chunk belongs inside the element. One that belongs outside has a negative gain."""
    gains: list[float] = []
    for _, group in groupby(chunks, key=lambda chunk: id(chunk.hypothesis)):
        sentence = list(group)
        if (hypothesis := sentence[0].hypothesis) is None:
            gains += [_FIXED] * len(sentence)
            continue
        is_inside = np.array(
            [word.end > element.start and word.start < element.end for word in hypothesis.source.words]
        )
        gains += (_gain(chunk, element, is_inside) for chunk in sentence)
    return np.array(gains, np.float64)


def _gain(chunk: OutputChunk, element: InlineElement, is_inside: NDArray[np.bool_]) -> float:
    """Return how much one chunk belongs inside the element.

    `is_inside` is True for each source word of the chunk's sentence that the element held.
    """
    if chunk.copied:
        return _PROTECTED if element.start <= chunk.copied[0] and chunk.copied[1] <= element.end else -_PROTECTED
    if not is_inside.any():
        return -_PROTECTED
    alignment = chunk.word.alignment if chunk.word else None
    share = is_inside.all() if alignment is None else alignment[is_inside].sum()
    return float(share) - _BELONGS


def _best_gap(element: InlineElement, chunks: Sequence[OutputChunk]) -> int:
    """Return the chunk before which an element without words goes: beside the word that it touched."""
    first = bisect_right(chunks, element.start, key=lambda chunk: chunk.segment[1])
    hypothesis = chunks[first].hypothesis if first < len(chunks) else None
    if hypothesis is None or chunks[first].segment[0] >= element.start:
        return first
    sentence = chunks[first : bisect_left(chunks, hypothesis.source.end, first, key=lambda chunk: chunk.segment[0])]
    for index, chunk in enumerate(sentence):
        if chunk.copied and chunk.word and chunk.word.span and chunk.word.span.start < chunk.copied[0] == element.start:
            return first + index  # within a protected span

    source_words = hypothesis.source.words
    previous = bisect_left(source_words, element.start, key=lambda word: word.start) - 1
    following = min(bisect_right(source_words, element.end, key=lambda word: word.end), len(source_words) - 1)
    previous_weight = _TOUCHING if source_words[previous].end >= element.start else 1
    following_weight = _TOUCHING if source_words[following].start <= element.end else 1
    scores = np.zeros(len(sentence) + 1)  # of the gap before each chunk, and of the end
    for index, chunk in enumerate(sentence):
        if chunk.word and chunk.word.alignment is not None:
            scores[index + 1] += previous_weight * chunk.word.alignment[previous]
            scores[index] += following_weight * chunk.word.alignment[following]
    scores[_gaps_within_words(sentence)] = -1
    return first + int(scores.argmax())


def _gaps_within_words(sentence: Sequence[OutputChunk]) -> list[int]:
    """Return the gaps that have letters or digits on both sides without a space, as in `3.5` and `e-mail`."""
    gaps: list[int] = []
    previous = None  # the index of the last chunk that is no punctuation, since the last space
    for index, chunk in enumerate(sentence):
        if chunk.space:
            previous = None
        if chunk.word and not chunk.word.is_punctuation:
            if previous is not None and needs_space(sentence[previous].content[-1].text, chunk.content[0].text):
                gaps += range(previous + 1, index + 1)
            previous = index
    return gaps
