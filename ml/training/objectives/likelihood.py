"""The loss on the reference: cross-entropy or an entmax loss, with label smoothing (Peters and Martins, 2021)."""

from dataclasses import dataclass

from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.training.objectives.cross_entropy import projected_cross_entropy
from tolmach.ml.training.objectives.fenchel_young import entropy, loss_on_labels
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


@dataclass(frozen=True)
class Smoothing:
    """Label smoothing: the share `amount` of the target's probability is spread over the vocabulary, but for PAD."""

    amount: float = 0
    spread: Tensor | None = None  # [vocabulary], each token's relative part of it. None spreads it evenly.
    szegedy: bool = False  # whether it goes to the wrong tokens alone, and the loss is a KL divergence

    @property
    def is_uniform(self) -> bool:
        return self.spread is None and not self.szegedy

    def added(self, logits: Tensor, labels: Tensor, barred: Tensor | None = None) -> Tensor:
        """Return what smoothing adds to each token's loss on its label, [tokens]. A barred token gets no part."""
        spread = logits.new_ones(logits.size(1)) if self.spread is None else self.spread.to(logits, copy=True)
        spread[PAD] = 0
        if barred is not None:
            spread = spread * ~barred  # [tokens, vocabulary]
        if self.szegedy:
            spread = spread.expand_as(logits).scatter(1, labels[:, None], 0)  # [tokens, vocabulary]
        spread = spread / spread.sum(-1, keepdim=True)
        label_logits = logits.gather(1, labels[:, None]).squeeze(1)
        added = self.amount * (label_logits - (spread * logits).sum(1))
        if not self.szegedy:
            return added
        smoothed_target = (self.amount * spread).scatter(1, labels[:, None], 1 - self.amount)
        return added - entropy(smoothed_target, alpha=1)


class Likelihood(LossTerm):
    """The loss on the reference's tokens. It is cross-entropy at an `alpha` of 1, and above that an entmax loss."""

    name = "likelihood"

    def __init__(self, alpha: float = 1, smoothing: Smoothing | None = None, weight: float = 1) -> None:
        self._alpha = alpha
        self._smoothing = smoothing or Smoothing()
        self._weight = weight
        self._unsmoothed_name = "nll" if alpha == 1 else "entmax_loss"
        self.extra_names = (self._unsmoothed_name,)

    @property
    def weight(self) -> float:
        return self._weight

    def __call__(self, forward: ForwardPass) -> TermValue:
        if self._alpha == 1 and self._smoothing.is_uniform and forward.barred is None:
            return self._fused_cross_entropy(forward)
        labels = forward.batch.labels
        losses = loss_on_labels(forward.logits, labels, self._alpha, forward.barred)  # [tokens]
        added = self._smoothing.added(forward.logits, labels, forward.barred) if self._smoothing.amount else 0
        return forward.sum_over_tokens(losses + added, **{self._unsmoothed_name: losses.detach().sum()})

    def _fused_cross_entropy(self, forward: ForwardPass) -> TermValue:
        """Compute the usual case, which never needs all the logits in memory at once."""
        token_weights = forward.inverse_lengths if forward.sentence_means else None
        minimised, plain, nll = projected_cross_entropy(
            forward.states, forward.model.projection(), forward.batch.labels, self._smoothing.amount, token_weights
        )
        return TermValue(minimised, plain, {self._unsmoothed_name: nll})
