"""The loss on the reference, under the model's own mapping, with label smoothing (Peters and Martins, 2021)."""

from dataclasses import dataclass

from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.training.objectives.cross_entropy import projected_cross_entropy
from tolmach.ml.training.objectives.fenchel_young import entropy, loss_on_labels
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


@dataclass(frozen=True)
class Smoothing:
    amount: float = 0
    spread: Tensor | None = None  # [vocabulary], in proportion to which it is spread; None: evenly on all but PAD
    szegedy: bool = False  # on the wrong tokens alone, and with the target's entropy taken off

    def added(self, logits: Tensor, labels: Tensor, barred: Tensor | None = None) -> Tensor:
        """[rows], what it adds to the loss on the labels."""
        spread = logits.new_ones(logits.size(1)) if self.spread is None else self.spread.to(logits, copy=True)
        spread[PAD] = 0
        if barred is not None:
            spread = spread * ~barred  # [rows, vocabulary]
        if self.szegedy:
            spread = spread.expand_as(logits).scatter(1, labels[:, None], 0)
        spread = spread / spread.sum(-1, keepdim=True)
        added = self.amount * (logits.gather(1, labels[:, None]).squeeze(1) - (spread * logits).sum(1))
        if self.szegedy:
            return added - entropy((self.amount * spread).scatter(1, labels[:, None], 1 - self.amount), 1)
        return added


class Likelihood(LossTerm):
    name = "likelihood"

    def __init__(self, alpha: float = 1, smoothing: Smoothing | None = None, weight: float = 1) -> None:
        self._alpha, self._smoothing, self._weight = alpha, smoothing or Smoothing(), weight
        self.other_names = ("nll" if alpha == 1 else "entmax_loss",)  # without the smoothing

    @property
    def weight(self) -> float:
        return self._weight

    def __call__(self, forward: ForwardPass) -> TermValue:
        smoothing, labels, (unsmoothed,) = self._smoothing, forward.batch.labels, self.other_names
        if self._alpha == 1 and smoothing.spread is None and not smoothing.szegedy and forward.barred is None:
            shares = forward.sentence_shares if forward.sentence_means else None
            total, plain, nll = projected_cross_entropy(
                forward.states, forward.model.projection(), labels, smoothing.amount, shares
            )
            return TermValue(total, plain, {unsmoothed: nll})
        losses = loss_on_labels(forward.logits, labels, self._alpha, forward.barred)
        added = smoothing.added(forward.logits, labels, forward.barred) if smoothing.amount else 0
        return forward.summed(losses + added, **{unsmoothed: losses.detach().sum()})
