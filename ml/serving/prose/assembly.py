"""From the drafts of a text's sentences to its translation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

from tolmach.ml.serving.answers import Alignment, Alternative, Translation
from tolmach.ml.serving.prose.drafts import Draft, Source
from tolmach.ml.serving.prose.options import TextOptions
from tolmach.ml.serving.prose.passages import Passage
from tolmach.ml.serving.prose.placeholders import KEPT
from tolmach.ml.serving.prose.tags import Piece, Tagger
from tolmach.ml.serving.prose.tokens import TAG
from tolmach.ml.serving.prose.words import Word, needs_space, words_of


@dataclass
class Sentence:
    source: Source
    needs_links: bool
    drafts: list[Draft] = field(default_factory=list)  # the best first

    def draft(self, rank: int) -> Draft:
        return self.drafts[rank if rank < len(self.drafts) else 0]


@dataclass
class Plan:
    passage: Passage
    sentences: list[Sentence]


def sentences_of(parts: list[str | Plan]) -> list[Sentence]:
    return [sentence for part in parts if isinstance(part, Plan) for sentence in part.sentences]


def assembled(parts: list[str | Plan], options: TextOptions) -> Translation:
    """The Nth alternative has each sentence's Nth. Scores are means over all tokens."""
    sentences, scores = sentences_of(parts), dict[str, float]()
    for rank in range(max((len(sentence.drafts) for sentence in sentences), default=1)):
        candidates = [sentence.draft(rank).candidate for sentence in sentences]
        score = math.fsum(own.score * len(own.ids) for own in candidates) / (
            sum(len(own.ids) for own in candidates) or 1
        )
        scores.setdefault("".join(part if isinstance(part, str) else _written(part, rank) for part in parts), score)
    (text, score), *others = scores.items()
    best = [sentence.drafts[0] for sentence in sentences]
    return Translation(
        text=text,
        score=score,
        confidence=options.confidence([draft.candidate for draft in best]),
        alternatives=[Alternative(text=other, score=own) for other, own in others],
        warnings=list(dict.fromkeys(warning for draft in best for warning in draft.warnings)),
        alignments=list(_alignments(parts)) if options.alignments else None,
    )


def _written(plan: Plan, rank: int) -> str:
    if not plan.sentences:
        return plan.passage.raw
    pieces, tail = _pieces(plan, rank)
    return Tagger(plan.passage, pieces).write() + plan.passage.escaped(tail)


def _pieces(plan: Plan, rank: int) -> tuple[list[Piece], str]:
    """With whatever lies between the sentences, and then the white space at the end."""
    text, pieces, position = plan.passage.text, list[Piece](), 0

    def copy_until(end: int) -> None:
        nonlocal position
        for word in words_of(text, position, end):
            word.kept = word.start if word.text == KEPT else None
            pieces.append(Piece([word], [word]))
            position = word.end

    for sentence in plan.sentences:
        source, (first, *rest) = sentence.source.words, sentence.draft(rank).words
        copy_until(source[0].start)
        gap = text[position : source[0].start]
        # A script without spaces has none between its sentences either, but the other language may want one.
        if not gap and pieces and not needs_space(pieces[-1].source[-1].text, source[0].text):
            gap = " " * needs_space(pieces[-1].words[-1].text, first.text)
        pieces.append(Piece(source, [replace(first, gap=gap), *rest]))
        position = source[-1].end
    copy_until(len(text))
    return pieces, text[position:]


def _alignments(parts: list[str | Plan]) -> Iterator[Alignment]:
    """Each word of the translation with its likeliest source word, by their places in the two texts."""
    read = written = 0
    for part in parts:
        if isinstance(part, Plan) and part.sentences:
            pieces, _ = _pieces(part, 0)
            sources = _ranges(part.passage, [word for piece in pieces for word in piece.source], part.passage.raw, read)
            targets = iter(
                _ranges(part.passage, [w for piece in pieces for w in piece.words], _written(part, 0), written)
            )
            for piece, first in zip(pieces, accumulate((len(own.source) for own in pieces), initial=0), strict=False):
                for word in piece.words:
                    own = first + (0 if word.links is None else int(word.links.argmax()))
                    yield Alignment(source=sources[own], target=next(targets))
        read += len(part if isinstance(part, str) else part.passage.raw)
        written += len(part if isinstance(part, str) else _written(part, 0))


def _ranges(passage: Passage, words: list[Word], text: str, offset: int) -> list[tuple[int, int]]:
    found, position = [], 0
    for word in words:
        own = word.text if word.kept is None else passage.kept[word.kept].text
        start = position
        while not text.startswith(own, start) or (word.kept is None and TAG.match(text, start)):
            start = tag.end() if (tag := TAG.match(text, start)) else start + 1
            if start > len(text):  # a tag lies within the word
                start, own = position, ""
                break
        found.append((offset + start, offset + (position := start + len(own))))
    return found
