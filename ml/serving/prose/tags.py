"""Putting a passage's inline elements back, around the words that stand for theirs."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.serving.prose.alignment import Matrix, best_run
from tolmach.ml.serving.prose.passages import Passage, Span
from tolmach.ml.serving.prose.words import Word

_BELONGS = 0.5  # of a word's links, to count as inside
_CERTAIN = 3.0  # in place of a share, so that it outweighs a few doubtful words


@dataclass(frozen=True)
class Piece:
    """A sentence and its translation, or something that is copied."""

    source: Sequence[Word]
    words: Sequence[Word]


def cuts_into(spans: Sequence[Span], start: int, end: int) -> bool:
    """Whether any element begins or ends within this range of the passage."""
    first = bisect_right(spans, start, key=lambda span: span.end)
    nearby = spans[first : bisect_left(spans, end, key=lambda span: span.start)]
    return any(start < span.start or span.end < end or cuts_into(span.children, start, end) for span in nearby)


class Tagger:
    """Children are placed within their parent and apart from each other, so the result is always well formed."""

    def __init__(self, passage: Passage, pieces: Sequence[Piece]) -> None:
        self._passage, self._pieces = passage, pieces
        self._words = [word for piece in pieces for word in piece.words]
        self._firsts = list(accumulate((len(piece.words) for piece in pieces), initial=0))
        self._written: set[int] = set()  # the words whose gaps are out already

    def write(self) -> str:
        if not (self._passage.root.children or self._passage.kept):  # as in most
            return self._passage.escaped("".join(word.gap + word.text for word in self._words if word.kept is None))
        return "".join(self._within(self._passage.root, 0, len(self._words)))

    def _within(self, parent: Span, start: int, end: int) -> Iterator[str]:
        """A kept thing stays in its own element, wherever the model has put it."""
        owed = dict.fromkeys(parent.kept)

        def plain(first: int, last: int) -> Iterator[str]:
            for n, word in enumerate(self._words[first:last], first):
                if word.kept is None:
                    yield self._gap(n) + self._passage.escaped(word.text)
                elif word.kept in owed:
                    del owed[word.kept]
                    yield self._gap(n) + self._passage.kept[word.kept].text

        for first, last, n in self._places(parent.children, start, end):
            child = parent.children[n]
            yield from plain(start, first)
            yield (self._gap(first) if first < last else "") + child.opening
            yield from self._within(child, first, last)
            yield child.closing
            start = last
        yield from plain(start, end)
        yield from (f" {self._passage.kept[place].text}" for place in owed)

    def _gap(self, n: int) -> str:
        if n in self._written:
            return ""
        self._written.add(n)
        return self._passage.escaped(self._words[n].gap)

    def _places(self, spans: Sequence[Span], start: int, end: int) -> list[tuple[int, int, int]]:
        """The first word, the end and the number of each span, in the order of the output. The surest chooses first."""
        gains = [self._gains(span, start, end) for span in spans]
        sureness = [best_run(own)[2] if len(own) else -np.inf for _, own in gains]
        free, places = np.ones(end - start, bool), list[tuple[int, int, int]]()
        for n in sorted(range(len(spans)), key=lambda n: -sureness[n]):
            offset, own = gains[n]
            room = free[offset - start : offset - start + len(own)]
            if room.any():
                first, last, _ = best_run(np.where(room, own, -_CERTAIN * (len(own) + 1)))
                room[first:last] = False
                insort(places, (offset + first, offset + last, n))
        placed = {n for _, _, n in places}
        for n in sorted(set(range(len(spans))) - placed):  # no word is left for it, so it stays empty
            inside = bisect_left(places, (offset := gains[n][0],)) - 1
            seam = max(offset, places[inside][1]) if inside >= 0 else offset
            insort(places, (seam, seam, n))
        return places

    def _gains(self, span: Span, start: int, end: int) -> tuple[int, Matrix]:
        """How much each word in a range belongs inside, and where that range begins. It lies within start and end."""
        first = bisect_right(self._pieces, span.start, key=lambda piece: piece.source[-1].end)
        last = bisect_left(self._pieces, span.end, key=lambda piece: piece.source[0].start)
        shares: list[float] = []
        for piece in self._pieces[first:last]:
            inside = np.array([word.end > span.start and word.start < span.end for word in piece.source])
            if not inside.any() and not shares:
                first += 1
                continue
            shares += [_share(word, inside, span) for word in piece.words]
        offset = self._firsts[first]
        low, high = (min(max(place, start), end) for place in (offset, offset + len(shares)))
        return low, np.array(shares[max(low - offset, 0) : max(high - offset, 0)], np.float32) - _BELONGS


def _share(word: Word, inside: NDArray[np.bool_], span: Span) -> float:
    """`inside` is True for the words of its sentence's source that lie in the span."""
    if word.kept is not None:  # no guess is needed
        return _CERTAIN if span.start <= word.kept < span.end else -_CERTAIN
    return float(inside.all() if word.links is None else word.links[inside].sum())
