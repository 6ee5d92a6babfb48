"""An evaluation's translations, chosen anew with a language model whose weight may be tuned on other data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from tolmach.ml.serving.reranking import Fluency, reranked
from tolmach.ml.serving.translator import Hypothesis

WEIGHTS = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2)


@dataclass(frozen=True)
class Beams:
    """Each sentence's hypotheses, with what the language model makes of them."""

    hypotheses: Sequence[Sequence[Hypothesis]]
    fluencies: list[list[float]]

    @classmethod
    def of(cls, hypotheses: Sequence[Sequence[Hypothesis]], fluency: Fluency) -> Self:
        found = iter(fluency([own.text for some in hypotheses for own in some]))
        return cls(hypotheses, [[next(found) for _ in some] for some in hypotheses])

    def outputs(self, weight: float) -> list[str]:
        return [
            some[reranked([own.score for own in some], fluencies, weight)[0]].text if some else ""
            for some, fluencies in zip(self.hypotheses, self.fluencies, strict=True)
        ]

    def scores_by_weight(self, score: Callable[[list[str]], float]) -> dict[float, float]:
        return {weight: score(self.outputs(weight)) for weight in WEIGHTS}
