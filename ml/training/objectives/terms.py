"""The objective of autoregressive models: a weighted sum of loss terms, which share one forward pass.

In most runs the only term is `Likelihood`. Tensors with a row for each token are packed: they have the real target
tokens of all sentences one after another, and no padding.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.nn.network import AutoregressiveNetwork
from tolmach.ml.training.objectives.objective import Callback, Loss, Objective


@dataclass(frozen=True)
class TermValue:
    """One term's sum over a batch, before it is multiplied by the term's weight."""

    minimised: Tensor  # with a gradient. Under `sentence_means`, each token counts 1 / the length of its sentence.
    logged: Tensor  # detached, for the curves, with every token counting 1
    extras: dict[str, Tensor] = field(default_factory=dict)  # further sums for the curves, by `LossTerm.extra_names`


@dataclass(frozen=True)
class ForwardPass:
    """A model's teacher-forced pass over a batch. Each part is computed on first use."""

    model: AutoregressiveNetwork
    batch: PairBatch
    sentence_means: bool = False  # whether a token weighs 1 / the length of its sentence
    language_masking: bool = False  # whether each language may use only its own tokens

    @cached_property
    def states(self) -> Tensor:
        """The decoder's output, [tokens, width]. The network runs here, when a term first asks for it."""
        states: Tensor = self.model(self.batch.source, self.batch.prefix)
        return states

    @cached_property
    def logits(self) -> Tensor:
        """The scores of each next token, [tokens, vocabulary]. They are finite even where a token is banned."""
        projection = self.model.projection()
        return (self.states @ projection.T).to(projection.dtype)

    @cached_property
    def banned_mask(self) -> Tensor | None:
        """True for the tokens that each position's language lacks, [tokens, vocabulary]. None if all are allowed."""
        if not self.language_masking:
            return None
        banned_mask = self.model.output.banned_mask(self.batch.source)  # [batch, vocabulary]
        if banned_mask is None:
            return None
        # The label is always allowed, because BPE dropout may have made it a subword that no language has.
        return banned_mask[self.batch.prefix.sentence_indices].scatter_(1, self.batch.labels[:, None], False)

    @cached_property
    def inverse_lengths(self) -> Tensor:
        """For each token, 1 / the length of its sentence, [tokens]."""
        is_token = (~self.batch.prefix.padding).to(next(self.model.parameters()).dtype)  # [batch, target]
        return self.batch.prefix.layout.pack(is_token / is_token.sum(1, keepdim=True))

    def sum_over_tokens(self, losses: Tensor, **extras: Tensor) -> TermValue:
        """Return the value of a term that has a loss for each token, [tokens]."""
        weighted = losses * self.inverse_lengths if self.sentence_means else losses
        return TermValue(weighted.sum(), losses.detach().sum(), extras)


class LossTerm(Callback, ABC):
    """One term of a `WeightedSum`."""

    name: str  # the name of its training curve
    extra_names: tuple[str, ...] = ()  # the names of any further curves

    @property
    @abstractmethod
    def weight(self) -> float:
        """The term's weight in the present update. At 0 the term is not computed, and its curves are 0."""

    @property
    def likelihood_factor(self) -> float:
        """What the likelihood's weight is multiplied by in the present update, to make room for this term."""
        return 1

    @abstractmethod
    def __call__(self, forward: ForwardPass) -> TermValue:
        """Return the term's value on the batch of this forward pass."""


@dataclass(frozen=True)
class WeightedSum(Objective[PairBatch]):
    """The likelihood of the references, plus any auxiliary terms, each with its weight."""

    model: AutoregressiveNetwork
    likelihood: LossTerm  # which is computed even at a weight of 0, for its curves
    auxiliary_terms: Sequence[LossTerm] = ()
    sentence_means: bool = False  # as in `ForwardPass`
    language_masking: bool = False  # as in `ForwardPass`

    @property
    def children(self) -> Sequence[LossTerm]:
        return self.likelihood, *self.auxiliary_terms

    @property
    def term_names(self) -> tuple[str, ...]:
        names = [name for term in self.children for name in (term.name, *term.extra_names)]
        if not self.auxiliary_terms:  # then the likelihood's curve would only repeat that of the loss
            names.remove(self.likelihood.name)
        return "loss", *names

    def __call__(self, batch: PairBatch) -> Loss:
        forward = ForwardPass(self.model, batch, self.sentence_means, self.language_masking)
        minimised, logged = [], []
        sums: dict[str, Tensor] = {}
        for term, weight in self._active_terms():
            value = term(forward)
            if weight:
                minimised.append(weight * value.minimised)
            logged.append(weight * value.logged)
            sums |= {term.name: value.logged, **value.extras}
        sums["loss"] = torch.stack(logged).sum()
        zero = torch.zeros_like(sums["loss"])
        return Loss(
            total=torch.stack(minimised).sum(),
            count=len(batch.labels),
            examples=len(batch.source.ids),
            terms={name: sums.get(name, zero) for name in self.term_names},
        )

    def _active_terms(self) -> list[tuple[LossTerm, float]]:
        """Return the terms to compute in the present update, each with its weight."""
        likelihood_weight = self.likelihood.weight
        for term in self.auxiliary_terms:
            likelihood_weight *= term.likelihood_factor
        auxiliary = [(term, term.weight) for term in self.auxiliary_terms if term.weight]
        return [(self.likelihood, likelihood_weight), *auxiliary]
