"""A weighted sum of terms, which share one forward pass."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tolmach.ml.nn.network import TranslationNetwork
from tolmach.ml.training.objectives.objective import Callback, Loss, Objective

if TYPE_CHECKING:
    from tolmach.ml.data.batches.pairs import PairBatch


@dataclass(frozen=True)
class TermValue:
    """Of a term on a batch, before its weight."""

    minimised: Tensor
    plain: Tensor  # without the tokens' shares
    others: dict[str, Tensor] = field(default_factory=dict)  # for the curves


@dataclass(frozen=True)
class ForwardPass:
    """The model on a batch. Each part is computed when a term first asks for it."""

    model: TranslationNetwork
    batch: "PairBatch"
    sentence_means: bool = False  # whether a token weighs 1 / the length of its sentence
    masked: bool = False  # whether each language has only its own tokens

    @cached_property
    def states(self) -> Tensor:
        states: Tensor = self.model(self.batch.source, self.batch.prefix)  # [tokens, width]
        return states

    @cached_property
    def logits(self) -> Tensor:
        """[tokens, vocabulary], finite even where barred."""
        weight = self.model.projection()
        return (self.states @ weight.T).to(weight.dtype)

    @cached_property
    def barred(self) -> Tensor | None:
        """[tokens, vocabulary]. Never the label, which BPE dropout may have made of a piece that no mask has."""
        if not self.masked or (barred := self.model.output.barred(self.batch.source)) is None:
            return None
        return barred[self.batch.prefix.sentence_indices].scatter_(1, self.batch.labels[:, None], False)

    @cached_property
    def sentence_shares(self) -> Tensor:
        """[tokens], 1 / the length of each one's sentence."""
        real = (~self.batch.prefix.padding).to(next(self.model.parameters()).dtype)  # [batch, target]
        return self.batch.prefix.layout.pack(real / real.sum(1, keepdim=True))

    def summed(self, losses: Tensor, **others: Tensor) -> TermValue:
        """Of a loss for each token."""
        minimised = losses * self.sentence_shares if self.sentence_means else losses
        return TermValue(minimised.sum(), losses.detach().sum(), others)


class LossTerm(Callback, ABC):
    name: str
    other_names: tuple[str, ...] = ()

    @property
    @abstractmethod
    def weight(self) -> float:
        """In this update. At 0 the term is not computed, and its curves are 0."""

    @property
    def likelihood_factor(self) -> float:
        """What it leaves of the likelihood's weight in this update."""
        return 1

    @abstractmethod
    def __call__(self, forward: ForwardPass) -> TermValue: ...


@dataclass(frozen=True)
class WeightedSum(Objective["PairBatch"]):
    model: TranslationNetwork
    likelihood: LossTerm  # which is always computed, for its curves
    others: Sequence[LossTerm] = ()
    sentence_means: bool = False
    masked: bool = False

    @property
    def parts(self) -> Sequence[LossTerm]:
        return self.likelihood, *self.others

    @property
    def terms(self) -> tuple[str, ...]:
        names = (name for term in self.parts for name in (term.name, *term.other_names))
        return "loss", *(name for name in names if self.others or name != self.likelihood.name)

    def __call__(self, batch: "PairBatch") -> Loss:
        forward, weight = ForwardPass(self.model, batch, self.sentence_means, self.masked), self.likelihood.weight
        for term in self.others:
            weight *= term.likelihood_factor
        active = [(self.likelihood, weight), *((term, term.weight) for term in self.others if term.weight)]
        values = [(term, weight, term(forward)) for term, weight in active]
        loss = torch.stack([weight * value.plain for _, weight, value in values]).sum()
        logged = dict.fromkeys(self.terms, torch.zeros_like(loss)) | {"loss": loss}
        for term, _, value in values:
            logged |= {name: own for name, own in ({term.name: value.plain} | value.others).items() if name in logged}
        total = torch.stack([weight * value.minimised for _, weight, value in values if weight]).sum()
        return Loss(total, len(batch.labels), len(batch.source.ids), logged)
