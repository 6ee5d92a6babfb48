"""Noisy parallel decoding (Gu et al., 2018): an autoregressive model chooses among another's translations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.options import Candidate, SearchOptions
from tolmach.ml.inference.translator import Engine

# Each pair's log-probability per target token. It takes text, so the two models need not share a tokenizer.
Judge = Callable[[Sequence[tuple[str, str]]], list[float]]


def require_judge(name: str, family: str, scope: ModelSignature, direction: LanguagePair) -> None:
    scope.require_translator(name)
    if family == "flowseq" or scope.fields:
        raise InputError(f"{name} cannot be the judge. Name an autoregressive model that reads no fields.")
    if not scope.has_direction(direction):
        raise InputError(f"The judge {name} translates {scope}, but the translation is {direction}. Name another.")


@dataclass
class JudgedEngine:
    """An `Engine` whose candidates are in the judge's order. Each keeps the translator's score."""

    engine: Engine
    tokenizer: Tokenizer
    judge: Judge
    name: str

    def search(self, sources: list[list[int]], bounds: list[int], options: SearchOptions) -> list[list[Candidate]]:
        found = self.engine.search(sources, bounds, options.model_copy(update={"n_best": options.width}))
        texts = map(self.tokenizer.decode_source, sources)
        pairs = [
            (text, self.tokenizer.decode(own.ids)) for text, some in zip(texts, found, strict=True) for own in some
        ]
        verdicts = iter(self.judge(pairs))
        judged = ([(next(verdicts), own) for own in some] for some in found)
        return [[own for _, own in sorted(some, key=lambda own: -own[0])[: options.n_best]] for some in judged]
