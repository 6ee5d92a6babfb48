"""The translator, which turns texts into scored hypotheses with whichever engine it is given."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Fields, Tokenizer
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis, max_output_length


class Engine(Protocol):
    """What runs a model's search: PyTorch, CTranslate2, or a wrapper such as a queue around one of them."""

    name: str

    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> list[list[TokenHypothesis]]:
        """Return each source's n best hypotheses, best first, each of at most that source's `max_lengths` tokens.

        `guides` is empty, or has a guide for each source. Only PyTorch can follow them.
        """


@dataclass(frozen=True)
class TextHypothesis:
    """One output of a search, as text."""

    text: str
    score: float  # the log-probability after the length penalty
    complete: bool = True  # False if it was cut off at its maximum length
    token_hypothesis: TokenHypothesis | None = None  # None for a blank text


class TextScore(BaseModel):
    """How likely a model finds a given text.

    `score` and `log_probability` are null if a sparse model, or a language's mask, gives the text no probability.
    """

    score: float | None  # as a translation's, under the default length penalty
    log_probability: float | None
    tokens: int
    confidence: float

    @classmethod
    def of(cls, log_probability: float, tokens: int) -> Self:
        """Return the score of a text that has this log-probability in all, over so many tokens."""
        if log_probability == -math.inf:
            return cls(score=None, log_probability=None, tokens=tokens, confidence=0)
        mean = log_probability / tokens
        return cls(score=mean, log_probability=log_probability, tokens=tokens, confidence=math.exp(mean))


@dataclass(frozen=True)
class Translator:
    """A model behind its tokenizer. It reads each text whole; `translation.pipeline` deals with real prose."""

    engine: Engine
    tokenizer: Tokenizer
    max_length_ratio: float  # of an output's tokens to its source's
    engine_bytes: int = 0  # the engine's memory, if it has been loaded for this translator
    cache_bytes: Callable[[], int] = lambda: 0  # what the engine has kept from its searches since

    def translate(
        self, texts: Sequence[str], options: SearchOptions, fields: Sequence[Fields] = ()
    ) -> list[list[TextHypothesis]]:
        """Return each text's hypotheses, best first. A blank text is its own translation.

        Raise `InputError` if a text is too long for the model.
        """
        limit = self._max_source_tokens(options)
        sources = {
            position: self._encode(text, fields[position] if fields else {}, position, limit)
            for position, text in enumerate(texts)
            if text.strip()
        }
        max_lengths = [self.max_output_length(len(ids)) for ids in sources.values()]
        n_best_lists = self.engine.search(list(sources.values()), max_lengths, options)
        translations = [[TextHypothesis(text, 0.0)] for text in texts]
        for position, hypotheses in zip(sources, n_best_lists, strict=True):
            translations[position] = [self._decode(hypothesis) for hypothesis in hypotheses]
        return translations

    def translate_unless_too_long(
        self, texts: Sequence[str], options: SearchOptions, fields: Sequence[Fields] = ()
    ) -> list[list[TextHypothesis]]:
        """Return each text's hypotheses, or none for a text that is too long for the model and must not end a job."""
        limit = self._max_source_tokens(options)
        fields = fields or [{}] * len(texts)
        readable = [n for n, text in enumerate(texts) if len(self.tokenizer.encode(text, fields[n])) <= limit]
        translations = self.translate([texts[n] for n in readable], options, [fields[n] for n in readable])
        by_position = dict(zip(readable, translations, strict=True))
        return [by_position.get(n, []) for n in range(len(texts))]

    def max_output_length(self, source_length: int) -> int:
        """Return the most tokens, EOS included, that this model may write for a source of so many."""
        return min(max_output_length(source_length, self.max_length_ratio), self.tokenizer.max_output_tokens)

    def _max_source_tokens(self, options: SearchOptions) -> int:
        return min(self.tokenizer.max_source_tokens, options.max_source_tokens)

    def _encode(self, text: str, fields: Fields, position: int, limit: int) -> list[int]:
        """Return the ids of a text, or raise `InputError` if it has more than `limit`."""
        ids = self.tokenizer.encode(text, fields)
        if len(ids) > limit:
            raise InputError(
                f"Text {position + 1} has {len(ids):,} tokens, but a model reads at most {limit:,}. "
                "Split it into sentences."
            )
        return ids

    def _decode(self, hypothesis: TokenHypothesis) -> TextHypothesis:
        is_complete = hypothesis.ids[-1] == EOS
        return TextHypothesis(self.tokenizer.decode(hypothesis.ids), hypothesis.score, is_complete, hypothesis)


class SearchBatch(NamedTuple):
    """Sources that are searched together."""

    positions: list[int]  # among all the sources
    banned_ids: list[int]  # the tokens that their outputs must not have


def search_batches(sources: Sequence[Sequence[int]], max_tokens: int, tokenizer: Tokenizer) -> Iterator[SearchBatch]:
    """Yield the sources in batches of similar length.

    Only a source with a placeholder token may have one in its output, so such sources are batched apart.
    """
    has_placeholder = [not set(source).isdisjoint(tokenizer.placeholder_ids) for source in sources]
    for allows_placeholders in set(has_placeholder):
        positions = [n for n in range(len(sources)) if has_placeholder[n] == allows_placeholders]
        allowed_ids = tokenizer.placeholder_ids if allows_placeholders else ()
        banned_ids = [token for token in tokenizer.banned_ids if token not in allowed_ids]
        for batch in batch_by_length([sources[n] for n in positions], max_tokens):
            yield SearchBatch([positions[n] for n in batch], banned_ids)


def batch_by_length(sources: Sequence[Sequence[int]], max_tokens: int) -> list[list[int]]:
    """Group the sources' positions into batches of similar length, of at most `max_tokens` with padding."""
    batches: list[list[int]] = []
    for position in sorted(range(len(sources)), key=lambda n: len(sources[n])):
        if not batches or (len(batches[-1]) + 1) * len(sources[position]) > max_tokens:
            batches.append([])
        batches[-1].append(position)
    return batches
