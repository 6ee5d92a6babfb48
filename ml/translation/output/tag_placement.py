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
    """What no tag can divide: a word of a translated sentence, or text between sentences."""

    space: list[Fragment]  # before it
    content: list[Fragment]
    segment: Range  # of the passage: its sentence, or its own range
    copied: Range | None = None  # what it copies of the passage, which ties it to the element that held that
    word: Word | None = None
    hypothesis: CheckedHypothesis | None = None


class ElementPlace(NamedTuple):
    """The units that an element holds. If there are none, it stands before the unit `start`."""

    start: int
    end: int
    child: int  # the element's index among its siblings


def place_children(parent: InlineElement, units: Sequence[OutputChunk], start: int, end: int) -> list[ElementPlace]:
    """Return a place for each child, in the order of the output, within the parent's units from `start` to `end`."""
    places = _place_around_words(parent.children, units, start, end)
    placed = {place.child for place in places}
    seams: list[ElementPlace] = []
    earliest = start  # those without words keep their order
    for index, element in enumerate(parent.children):
        if index in placed:
            continue
        if element.start == parent.start or element.end == parent.end:
            seam = start if element.start == parent.start else end
        else:
            seam = _seam(element, units)
        seam = min(max(seam, earliest), end)
        around = bisect_left(places, (seam,)) - 1
        if around >= 0 and seam < places[around].end:  # never within a sibling
            sibling = places[around]
            seam = sibling.start if index < sibling.child and sibling.start >= earliest else sibling.end
        seams.append(ElementPlace(seam, seam, index))
        earliest = seam
    return sorted(places + seams)


def _place_around_words(
    elements: Sequence[InlineElement], units: Sequence[OutputChunk], start: int, end: int
) -> list[ElementPlace]:
    """The element that is surest of its words chooses first. One for which no word is left gets no place."""
    candidates = []
    for index, element in enumerate(elements):
        first = bisect_right(units, element.start, start, end, key=lambda unit: unit.segment[1])
        last = bisect_left(units, element.end, start, end, key=lambda unit: unit.segment[0])
        if element.start < element.end and first < last:
            gains = _gains(element, units[first:last])
            candidates.append((max_sum_run(gains)[2], index, first, gains))

    places: list[ElementPlace] = []
    is_free = np.ones(end - start, bool)
    for _, index, offset, gains in sorted(candidates, key=lambda candidate: -candidate[0]):
        is_available = is_free[offset - start : offset - start + len(gains)]  # a view, so it can take the units
        if (is_available & (gains >= -_BELONGS)).any():
            first, last, _ = max_sum_run(np.where(is_available, gains, -_FIXED * (len(gains) + 1)))
            if first > 0 and is_available[first - 1] and _begins_within_compound(units, offset + first):
                first -= 1
            is_available[first:last] = False
            places.append(ElementPlace(offset + first, offset + last, index))
    return sorted(places)


def _begins_within_compound(units: Sequence[OutputChunk], index: int) -> bool:
    """Return whether a unit is a hyphen after a translated word, which an element would cut off: `E<b>-Mail</b>`."""
    word, previous = units[index].word, units[index - 1]
    return bool(word and word.text == "-" and not word.space and previous.word and not previous.copied)


def _gains(element: InlineElement, units: Sequence[OutputChunk]) -> Matrix:
    """Return how much each unit belongs inside the element. One that belongs outside has a negative gain."""
    gains: list[float] = []
    for _, group in groupby(units, key=lambda unit: id(unit.hypothesis)):
        sentence = list(group)
        if (hypothesis := sentence[0].hypothesis) is None:
            gains += [_FIXED] * len(sentence)
            continue
        is_inside = np.array(
            [word.end > element.start and word.start < element.end for word in hypothesis.source.words]
        )
        gains += (_gain(unit, element, is_inside) for unit in sentence)
    return np.array(gains, np.float64)


def _gain(unit: OutputChunk, element: InlineElement, is_inside: NDArray[np.bool_]) -> float:
    """`is_inside` is True for each source word of the unit's sentence that the element held."""
    if unit.copied:
        return _PROTECTED if element.start <= unit.copied[0] and unit.copied[1] <= element.end else -_PROTECTED
    if not is_inside.any():
        return -_PROTECTED
    alignment = unit.word.alignment if unit.word else None
    share = is_inside.all() if alignment is None else alignment[is_inside].sum()
    return float(share) - _BELONGS


def _seam(element: InlineElement, units: Sequence[OutputChunk]) -> int:
    """Return the unit before which an element without words goes: beside the word that it touched."""
    first = bisect_right(units, element.start, key=lambda unit: unit.segment[1])
    hypothesis = units[first].hypothesis if first < len(units) else None
    if hypothesis is None or units[first].segment[0] >= element.start:
        return first
    sentence = units[first : bisect_left(units, hypothesis.source.end, first, key=lambda unit: unit.segment[0])]
    for index, unit in enumerate(sentence):
        if unit.copied and unit.word and unit.word.span and unit.word.span.start < unit.copied[0] == element.start:
            return first + index  # within a protected span

    source_words = hypothesis.source.words
    previous = bisect_left(source_words, element.start, key=lambda word: word.start) - 1
    following = min(bisect_right(source_words, element.end, key=lambda word: word.end), len(source_words) - 1)
    previous_weight = _TOUCHING if source_words[previous].end >= element.start else 1
    following_weight = _TOUCHING if source_words[following].start <= element.end else 1
    scores = np.zeros(len(sentence) + 1)  # of the seam before each unit, and of the end
    for index, unit in enumerate(sentence):
        if unit.word and unit.word.alignment is not None:
            scores[index + 1] += previous_weight * unit.word.alignment[previous]
            scores[index] += following_weight * unit.word.alignment[following]
    scores[_seams_within_words(sentence)] = -1
    return first + int(scores.argmax())


def _seams_within_words(sentence: Sequence[OutputChunk]) -> list[int]:
    """Return the seams that have letters or digits on both sides without a space, as in `3.5` and `e-mail`."""
    seams: list[int] = []
    previous = None  # the index of the last unit that is no punctuation, since the last space
    for index, unit in enumerate(sentence):
        if unit.space:
            previous = None
        if unit.word and not unit.word.is_punctuation:
            if previous is not None and needs_space(sentence[previous].content[-1].text, unit.content[0].text):
                seams += range(previous + 1, index + 1)
            previous = index
    return seams
