"""Putting a passage's inline elements back, around the words that stand for theirs."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tolmach.ml.serving.prose.alignment import Matrix, best_run
from tolmach.ml.serving.prose.passages import Passage, Span
from tolmach.ml.serving.prose.words import Word

BELONGS = 0.5  # of a word's links, to count as inside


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
        self._firsts = np.cumsum([0, *(len(piece.words) for piece in pieces)]).tolist()
        self._written: set[int] = set()  # the words whose gaps are out already

    def write(self) -> str:
        return "".join(self._within(self._passage.spans, 0, len(self._words)))

    def _within(self, spans: Sequence[Span], start: int, end: int) -> Iterator[str]:
        for first, last, n in self._places(spans, start, end):
            yield from self._plain(start, first)
            yield self._gap(first) if first < last else ""
            yield spans[n].opening
            yield from self._within(spans[n].children, first, last)
            yield spans[n].closing
            start = last
        yield from self._plain(start, end)

    def _plain(self, start: int, end: int) -> Iterator[str]:
        for n, word in enumerate(self._words[start:end], start):
            yield self._gap(n)
            yield self._passage.escaped(word.text) if word.kept is None else self._passage.kept[word.kept].text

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
                first, last, _ = best_run(np.where(room, own, -len(own) - 1))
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
            shares += [inside.all() if word.links is None else word.links[inside].sum() for word in piece.words]
        offset = self._firsts[first]
        low, high = (min(max(place, start), end) for place in (offset, offset + len(shares)))
        return low, np.array(shares[max(low - offset, 0) : max(high - offset, 0)], np.float32) - BELONGS
