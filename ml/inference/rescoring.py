"""Putting a search's results in the order that a language model of the target helps to choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.options import Candidate, SearchOptions
from tolmach.ml.inference.translator import Engine

Fluency = Callable[[Sequence[str]], list[float]]  # each text's log-probability per token, under a language model


def reranked(scores: Sequence[float], fluencies: Sequence[float], weight: float) -> list[int]:
    """The positions by score + weight * fluency, the best first. Ties stay in their order."""
    totals = [score + weight * fluency if weight else score for score, fluency in zip(scores, fluencies, strict=True)]
    return sorted(range(len(totals)), key=lambda n: -totals[n])


@dataclass(frozen=True)
class Reranking:
    fluency: Fluency
    weight: float


@dataclass
class RerankingEngine:
    """An `Engine` that ranks the whole beam anew. Each candidate keeps the translator's score."""

    engine: Engine
    tokenizer: Tokenizer
    reranking: Reranking
    name: str

    def search(self, sources: list[list[int]], bounds: list[int], options: SearchOptions) -> list[list[Candidate]]:
        found = self.engine.search(sources, bounds, options.model_copy(update={"n_best": options.width}))
        fluencies = iter(self.reranking.fluency([self.tokenizer.decode(own.ids) for some in found for own in some]))
        orders = [
            reranked([own.score for own in some], [next(fluencies) for _ in some], self.reranking.weight)
            for some in found
        ]
        return [[some[n] for n in order[: options.n_best]] for some, order in zip(found, orders, strict=True)]
