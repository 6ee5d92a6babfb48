"""The one translator interface: texts in, scored hypotheses out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Fields, Tokenizer
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis, max_output_length


class Engine(Protocol):
    name: str

    def search(
        self, sources: list[list[int]], bounds: list[int], options: SearchOptions
    ) -> list[list[TokenHypothesis]]:
        """The n best outputs for each source, best first, none longer than its bound."""


@dataclass(frozen=True)
class TextHypothesis:
    text: str
    score: float  # the log-probability after the length penalty
    complete: bool = True  # False if the length bound cut it
    token_hypothesis: TokenHypothesis | None = None  # None for a blank text


class TextScore(BaseModel):
    """The first two are null for a text that a sparse model, or a language's mask, gives no probability."""

    score: float | None  # as a translation's, under the default length penalty
    log_probability: float | None
    tokens: int
    confidence: float

    @classmethod
    def of(cls, log_probability: float, tokens: int) -> Self:
        if log_probability == -math.inf:
            return cls(score=None, log_probability=None, tokens=tokens, confidence=0)
        mean = log_probability / tokens
        return cls(score=mean, log_probability=log_probability, tokens=tokens, confidence=math.exp(mean))


@dataclass(frozen=True)
class Translator:
    engine: Engine
    tokenizer: Tokenizer
    max_length_ratio: float
    engine_bytes: int = 0  # of memory, where the engine has been loaded for this translator

    def translate_readable(
        self, texts: Sequence[str], options: SearchOptions, fields: Sequence[Fields] = ()
    ) -> list[list[TextHypothesis]]:
        """With no hypothesis for a text that is too long for the model, which must not end a job."""
        limit, fields = self._limit(options), fields or [{}] * len(texts)
        readable = [n for n, text in enumerate(texts) if len(self.tokenizer.encode(text, fields[n])) <= limit]
        found = self.translate([texts[n] for n in readable], options, [fields[n] for n in readable])
        by_position = dict(zip(readable, found, strict=True))
        return [by_position.get(n, []) for n in range(len(texts))]

    def max_output_length(self, source_length: int) -> int:
        return min(max_output_length(source_length, self.max_length_ratio), self.tokenizer.max_output_tokens)

    def translate(
        self, texts: Sequence[str], options: SearchOptions, fields: Sequence[Fields] = ()
    ) -> list[list[TextHypothesis]]:
        """Each text's hypotheses, best first. A blank text is its own translation."""
        sources = {
            n: self._encode(text, fields[n] if fields else {}, n, self._limit(options))
            for n, text in enumerate(texts)
            if text.strip()
        }
        bounds = [self.max_output_length(len(ids)) for ids in sources.values()]
        found = self.engine.search(list(sources.values()), bounds, options)
        results = [[TextHypothesis(text, 0.0)] for text in texts]
        for n, candidates in zip(sources, found, strict=True):
            results[n] = [
                TextHypothesis(self.tokenizer.decode(c.ids), c.score, c.ids[-1] == EOS, c) for c in candidates
            ]
        return results

    def _limit(self, options: SearchOptions) -> int:
        return min(self.tokenizer.max_source_tokens, options.max_source_tokens)

    def _encode(self, text: str, fields: Fields, position: int, limit: int) -> list[int]:
        ids = self.tokenizer.encode(text, fields)
        if len(ids) > limit:
            raise InputError(
                f"Text {position + 1} has {len(ids):,} tokens, but a model reads at most {limit:,}. "
                "Split it into sentences."
            )
        return ids


def search_batches(
    sources: Sequence[Sequence[int]], max_tokens: int, tokenizer: Tokenizer
) -> Iterator[tuple[list[int], list[int]]]:
    """Batches of positions, each with the ids that its outputs must not have."""
    carries = [not set(source).isdisjoint(tokenizer.placeholder_ids) for source in sources]
    for kind in set(carries):
        members = [n for n, own in enumerate(carries) if own == kind]
        banned = [token for token in tokenizer.banned_ids if not (kind and token in tokenizer.placeholder_ids)]
        for batch in batch_by_length([sources[n] for n in members], max_tokens):
            yield [members[n] for n in batch], banned


def batch_by_length(sources: Sequence[Sequence[int]], max_tokens: int) -> list[list[int]]:
    """Group the sources' positions into batches of similar length, of at most `max_tokens` with padding."""
    batches: list[list[int]] = []
    for n in sorted(range(len(sources)), key=lambda n: len(sources[n])):
        if not batches or (len(batches[-1]) + 1) * len(sources[n]) > max_tokens:
            batches.append([])
        batches[-1].append(n)
    return batches
