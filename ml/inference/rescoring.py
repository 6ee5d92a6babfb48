"""Rescoring: a second model puts the hypotheses of a search into a new order.

That model reads text, so it need not share a tokenizer with the one that searches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import Engine

NBestLists = list[list[TokenHypothesis]]  # [sources, hypotheses]


class Rescorer(Protocol):
    """A second opinion on the hypotheses of a search."""

    def rescore(self, sources: list[list[int]], n_best_lists: NBestLists, tokenizer: Tokenizer) -> list[float]:
        """Return a score to rank by for every hypothesis, list after list. `tokenizer` decodes the ids."""


@dataclass(frozen=True)
class TranslationModelRescorer:
    """Ranks by another translation model's score alone, as in noisy parallel decoding (Gu et al., 2018)."""

    score_pairs: Callable[[Sequence[tuple[str, str]]], list[float]]  # log-probabilities per target token

    def rescore(self, sources: list[list[int]], n_best_lists: NBestLists, tokenizer: Tokenizer) -> list[float]:
        pairs = []
        for source, hypotheses in zip(sources, n_best_lists, strict=True):
            source_text = tokenizer.decode_source(source)
            pairs += [(source_text, tokenizer.decode(hypothesis.ids)) for hypothesis in hypotheses]
        return self.score_pairs(pairs)


@dataclass(frozen=True)
class LanguageModelRescorer:
    """Ranks by the search's score plus `weight` times that of a language model of the target language."""

    score_texts: Callable[[Sequence[str]], list[float]]  # log-probabilities per token
    weight: float

    def rescore(self, sources: list[list[int]], n_best_lists: NBestLists, tokenizer: Tokenizer) -> list[float]:
        hypotheses = [hypothesis for n_best in n_best_lists for hypothesis in n_best]
        language_model_scores = self.score_texts([tokenizer.decode(hypothesis.ids) for hypothesis in hypotheses])
        # A score may be -inf, and 0 times that is not a number.
        return [
            hypothesis.score + self.weight * score if self.weight else hypothesis.score
            for hypothesis, score in zip(hypotheses, language_model_scores, strict=True)
        ]


@dataclass
class RescoringEngine:
    """An `Engine` that returns the rescorer's n best of all that another finds. Each keeps the search's score."""

    engine: Engine
    tokenizer: Tokenizer
    rescorer: Rescorer
    name: str

    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> NBestLists:
        whole_beam = options.model_copy(update={"n_best": options.width})
        n_best_lists = self.engine.search(sources, max_lengths, whole_beam, guides)
        new_scores = iter(self.rescorer.rescore(sources, n_best_lists, self.tokenizer))
        reordered = []
        for hypotheses in n_best_lists:
            scored = [(next(new_scores), hypothesis) for hypothesis in hypotheses]
            scored.sort(key=lambda pair: -pair[0])  # ties stay in their order
            reordered.append([hypothesis for _, hypothesis in scored[: options.n_best]])
        return reordered


def require_rescorer(name: str, autoregressive: bool, signature: ModelSignature, direction: LanguagePair) -> None:
    """Raise `InputError` unless the model `name` can rescore translations of this direction."""
    signature.require_translator(name)
    if not autoregressive or signature.fields:
        raise InputError(f"{name} cannot be the judge. Name an autoregressive model that reads no fields.")
    if not signature.has_direction(direction):
        raise InputError(f"The judge {name} translates {signature}, but the translation is {direction}. Name another.")
