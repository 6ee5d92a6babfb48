"""Merging a passage's translated sentences with all that the model did not see: tags, codes and the text between.

Each inline element goes around the run of words that stands most for the words that it held. Children are placed
within their parent and apart from each other, so the result is well formed whatever the model wrote.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from tolmach.ml.translation.alignment import best_run
from tolmach.ml.translation.hypotheses import Hypothesis
from tolmach.ml.translation.passages import Closing, Code, Element, Fragment, Item, Passage, Range, Skeleton, Text
from tolmach.ml.translation.words import Matrix, Word, needs_space

WriteMarkup = Callable[[Skeleton], str]

_BELONGS = 0.5  # of a word's alignment, to count as inside an element
_PROTECTED = 3.0  # the gain of a protected span inside its element, which outweighs a few doubtful words
_FIXED = 1e4  # of text between sentences, which nothing outweighs


@dataclass(slots=True)
class _Unit:
    """A word of a translated sentence, or text between sentences, which is copied."""

    space: list[Fragment]
    content: list[Fragment]
    segment: Range  # its sentence, or its own range
    word: Word | None = None
    hypothesis: Hypothesis | None = None

    @property
    def copied_range(self) -> Range | None:
        if self.word is None:
            return self.segment
        return (self.word.span.start, self.word.span.end) if self.word.span else None


def merge(passage: Passage, hypotheses: Sequence[Hypothesis], write_markup: WriteMarkup, wrap: bool) -> list[Fragment]:
    """Return the translated passage. With `wrap`, a sentence that was wrapped over lines has as many again."""
    merger = _Merger(passage, write_markup, wrap and passage.keeps_wrapping)
    return merger.merge(hypotheses)


def copy_items(items: Sequence[Item] | Iterator[Item], write_markup: WriteMarkup) -> list[Fragment]:
    """Return items as the source has them."""
    fragments: list[Fragment] = []
    for item in items:
        if isinstance(item, Text):
            start, text = item.start, item.raw
            if fragments and fragments[-1].kind == "copy" and (previous := fragments[-1].source):
                start, text = previous[0], fragments.pop().text + text
            fragments.append(Fragment("copy", text, (start, item.start + len(item.raw))))
        elif isinstance(item, Code):
            fragments.append(Fragment("code", write_markup(item.markup), (item.start, item.end)))
        elif isinstance(item, Closing):
            fragments.append(Fragment("closing", write_markup(item.markup), (item.start, item.start)))
        else:
            fragments.append(Fragment("opening", write_markup(item.markup), (item.start, item.start)))
    return fragments


class _Merger:
    def __init__(self, passage: Passage, write_markup: WriteMarkup, wrap: bool) -> None:
        self._passage, self._write_markup, self._wrap = passage, write_markup, wrap
        self._units: list[_Unit] = []
        self._owned: dict[int, list[int]] = {}  # the copied units directly within each element, by its first item
        self._output: list[Fragment] = []

    def merge(self, hypotheses: Sequence[Hypothesis]) -> list[Fragment]:
        position = 0
        for hypothesis in hypotheses:
            self._add_copy(position, hypothesis.source.start)
            self._add_sentence(hypothesis, follows_sentence=0 < position == hypothesis.source.start)
            position = hypothesis.source.end
        self._add_copy(position, len(self._passage.text))

        root = self._passage.root
        if not root.children:  # as in most
            return [fragment for unit in self._units for fragment in (*unit.space, *unit.content)]
        for index, unit in enumerate(self._units):
            if copied := unit.copied_range:
                self._owned.setdefault(_innermost(root, copied).first_item, []).append(index)
        self._write_within(root, 0, len(self._units))
        return self._output

    def _copy(self, start: int, end: int) -> list[Fragment]:
        return copy_items(self._passage.content(start, end), self._write_markup)

    def _add_copy(self, start: int, end: int) -> None:
        """Cut it at each tag, so that the tag keeps its exact place."""
        boundaries = self._passage.boundaries
        cuts = boundaries[bisect_right(boundaries, start) : bisect_left(boundaries, end)]
        for first, last in pairwise([start, *cuts, end]):
            if first < last:
                self._units.append(_Unit([], self._copy(first, last), (first, last)))

    def _add_sentence(self, hypothesis: Hypothesis, follows_sentence: bool) -> None:
        source, words = hypothesis.source, hypothesis.words
        segment, breaks = (source.start, source.end), self._line_breaks(hypothesis)
        for index, word in enumerate(words):
            space = word.space if index else ""
            # A script without spaces has none between its sentences either, but the other language may want one.
            if not index and follows_sentence and not needs_space(self._passage.text[source.start - 1], source.text):
                space = " " * needs_space(self._units[-1].content[-1].text, word.text)
            spaces = breaks.get(index) or ([Fragment("translation", space)] if space else [])
            self._units.append(_Unit(spaces, self._content(word, hypothesis), segment, word, hypothesis))

    def _content(self, word: Word, hypothesis: Hypothesis) -> list[Fragment]:
        if word.span and word.span.replacement:
            term = word.span.replacement
            if hypothesis.source.case == "upper":
                term = term.upper()
            elif word is hypothesis.words[0] and hypothesis.source.text[0].isupper() and term.split()[0].islower():
                term = term[0].upper() + term[1:]
            return [Fragment("translation", term, self._passage.source_range(word.span.start, word.span.end))]
        if word.span:
            return self._copy(word.span.start, word.span.end)
        if word.alignment is None:
            return [Fragment("translation", word.text)]
        original = hypothesis.source.words[int(word.alignment.argmax())]
        return [Fragment("translation", word.text, self._passage.source_range(original.start, original.end))]

    def _line_breaks(self, hypothesis: Hypothesis) -> dict[int, list[Fragment]]:
        """Return the source's line breaks with their indents, by the words before which they now come."""
        source, words = hypothesis.source, hypothesis.words
        if not self._wrap or ("\n" not in source.text and "\r" not in source.text):
            return {}
        lengths = (
            len(word.space) + (word.span.end - word.span.start if word.span else len(word.text)) for word in words
        )
        offsets = list(accumulate(lengths, initial=0))
        seams = [
            index
            for index, (left, right) in enumerate(pairwise(words), 1)
            if right.space or not (right.is_punctuation or needs_space(left.text, right.text))
        ]
        breaks = {}
        for word in source.words[1:]:
            if seams and ("\n" in word.space or "\r" in word.space):
                space_start = word.start - len(word.space)
                offset = offsets[-1] * (space_start - source.start) / len(source.text)
                seam = min(seams, key=lambda index: abs(offsets[index] - offset))
                seams = seams[seams.index(seam) + 1 :]
                breaks[seam] = self._copy(space_start, word.start)
        return breaks

    def _write_within(self, parent: Element, start: int, end: int) -> None:
        """Write the units in a range. A protected span stays in its own element, wherever the model has put it."""
        owed = dict.fromkeys(self._owned.get(parent.first_item, ()))

        def write_units(first: int, last: int) -> None:
            for index in range(first, last):
                unit = self._units[index]
                if unit.copied_range is None or index in owed:
                    owed.pop(index, None)
                    self._write_space(index)
                    self._output += unit.content

        def write_displaced(before: int) -> None:
            for index in [index for index in owed if index < before]:
                del owed[index]
                self._output += [Fragment("translation", " "), *self._units[index].content]
                if before < len(self._units) and (word := self._units[before].word) and not word.is_punctuation:
                    self._units[before].space = self._units[before].space or [Fragment("translation", " ")]

        for first, last, index in self._places(parent.children, start, end):
            write_units(start, first)
            self._write_element(parent.children[index], first, last)
            write_displaced(last)
            start = last
        write_units(start, end)
        write_displaced(len(self._units))

    def _write_element(self, element: Element, start: int, end: int) -> None:
        items, text = self._passage.items, self._passage.text
        if start < end:
            self._write_space(start)
            self._output += copy_items([items[element.first_item]], self._write_markup)
            self._write_within(element, start, end)
            self._output += copy_items([items[element.last_item]], self._write_markup)
            return
        # No word is left for it. If it held only a part of one, that is translated elsewhere.
        own_items = items[element.first_item : element.last_item + 1]
        is_within_word = text[max(element.start - 1, 0) : element.start + 1].isalnum() and element.start > 0
        is_within_word |= text[element.end - 1 : element.end + 1].isalnum() and element.end < len(text)
        if is_within_word and text[element.start : element.end].isalpha() and element.first_item not in self._owned:
            own_items = [item for item in own_items if not isinstance(item, Text)]
        space_before, space_after = (
            text[element.start - 1 : element.start].isspace(),
            text[element.end : element.end + 1].isspace(),
        )
        in_sentence = start < len(self._units) and self._units[start].word is not None
        if in_sentence and space_before and space_after and self._units[start].space:
            self._output.append(Fragment("translation", " "))
        elif in_sentence and space_before:
            self._write_space(start)
        self._output += copy_items(own_items, self._write_markup)

    def _write_space(self, index: int) -> None:
        """The space before a word goes outside the tags that open there, and is written once."""
        self._output += self._units[index].space
        self._units[index].space = []

    def _places(self, elements: Sequence[Element], start: int, end: int) -> list[tuple[int, int, int]]:
        """Return the first unit, the end and the index of each element, in the order of the output.

        The element that is surest of its words chooses first.
        """
        gains = [self._gains(element, start, end) for element in elements]
        sureness = [best_run(own)[2] if len(own) else -np.inf for _, own in gains]
        is_free, places = np.ones(end - start, bool), list[tuple[int, int, int]]()
        for index in sorted(range(len(elements)), key=lambda index: -sureness[index]):
            offset, own = gains[index]
            room = is_free[offset - start : offset - start + len(own)]
            if (room & (own >= -_BELONGS)).any():
                first, last, _ = best_run(np.where(room, own, -_FIXED * (len(own) + 1)))
                room[first:last] = False
                insort(places, (offset + first, offset + last, index))

        placed, earliest = {index for _, _, index in places}, start
        for index, element in enumerate(elements):  # those without words keep their order
            if index not in placed:
                seam = min(max(self._seam(element), earliest), end)
                around = bisect_left(places, (seam,)) - 1
                if around >= 0 and seam < places[around][1]:
                    first, last, other = places[around]
                    seam = first if index < other and first >= earliest else last
                insort(places, (seam, seam, index))
                earliest = seam
        return places

    def _gains(self, element: Element, start: int, end: int) -> tuple[int, Matrix]:
        """Return how much each unit of a range belongs inside, and where that range begins, within start and end."""
        first = bisect_right(self._units, element.start, start, end, key=lambda unit: unit.segment[1])
        last = bisect_left(self._units, element.end, start, end, key=lambda unit: unit.segment[0])
        gains: list[float] = []
        hypothesis, inside = None, np.zeros(0, bool)
        for unit in self._units[first:last] if element.start < element.end else ():
            if unit.hypothesis and unit.hypothesis is not hypothesis:
                hypothesis = unit.hypothesis
                inside = np.array(
                    [word.end > element.start and word.start < element.end for word in hypothesis.source.words]
                )
            if unit.word is None:
                gains.append(_FIXED)
            elif copied := unit.copied_range:
                gains.append(_PROTECTED if element.start <= copied[0] and copied[1] <= element.end else -_PROTECTED)
            elif not inside.any():
                gains.append(-_PROTECTED)
            else:
                share = inside.all() if unit.word.alignment is None else unit.word.alignment[inside].sum()
                gains.append(float(share) - _BELONGS)
        return first, np.array(gains, np.float64)

    def _seam(self, element: Element) -> int:
        """Return the unit before which an element without words goes: beside the word that it touched."""
        first = bisect_right(self._units, element.start, key=lambda unit: unit.segment[1])
        if first == len(self._units) or self._units[first].segment[0] >= element.start:
            return first
        hypothesis = self._units[first].hypothesis
        assert hypothesis is not None  # text between sentences is cut at every tag
        source_words, words = hypothesis.source.words, hypothesis.words
        previous = bisect_left(source_words, element.start, key=lambda word: word.start) - 1
        following = min(bisect_right(source_words, element.end, key=lambda word: word.end), len(source_words) - 1)
        scores = np.zeros(len(words) + 1)
        for index, word in enumerate(words):
            if word.alignment is not None:
                scores[index + 1] += word.alignment[previous] * (
                    2 if source_words[previous].end >= element.start else 1
                )
                scores[index] += word.alignment[following] * (2 if source_words[following].start <= element.end else 1)
        for index, (left, right) in enumerate(pairwise(words), 1):
            if not right.space and (left.text[-1] + right.text[0]).strip(".,").isdigit() and index + 1 < len(words):
                scores[index] = -1  # not within `3.5`
        return first + int(scores.argmax())


def _innermost(element: Element, copied: Range) -> Element:
    """Return the deepest element that holds the whole range."""
    while True:
        index = bisect_left(element.children, copied[1], key=lambda child: child.end)
        if index == len(element.children) or element.children[index].start > copied[0]:
            return element
        element = element.children[index]
