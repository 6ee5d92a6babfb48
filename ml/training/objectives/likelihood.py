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
    distribution: Tensor | None = None  # [vocabulary], each token's relative share of it. None spreads it evenly.
    szegedy: bool = False  # whether the label gets none of `amount`, and the loss is a KL divergence

    @property
    def is_uniform(self) -> bool:
        """Whether this is the plain smoothing, with neither a `distribution` nor `szegedy`."""
        return self.distribution is None and not self.szegedy

    def extra_loss(self, logits: Tensor, labels: Tensor, banned_mask: Tensor | None = None) -> Tensor:
        """Return what smoothing adds to each token's loss on its label, [tokens]. A banned token gets no share."""
        if self.distribution is None:
            shares = logits.new_ones(logits.size(1))
        else:
            shares = self.distribution.to(logits, copy=True)
        shares[PAD] = 0
        if banned_mask is not None:
            shares = shares * ~banned_mask  # [tokens, vocabulary]
        if self.szegedy:
            shares = shares.expand_as(logits).scatter(1, labels[:, None], 0)  # [tokens, vocabulary]
        shares = shares / shares.sum(-1, keepdim=True)
        label_logits = logits.gather(1, labels[:, None]).squeeze(1)
        extra_loss = self.amount * (label_logits - (shares * logits).sum(1))
        if not self.szegedy:
            return extra_loss
        smoothed_target = (self.amount * shares).scatter(1, labels[:, None], 1 - self.amount)
        return extra_loss - entropy(smoothed_target, alpha=1)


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
        if self._alpha == 1 and self._smoothing.is_uniform and forward.banned_mask is None:
            return self._fused_cross_entropy(forward)
        labels = forward.batch.labels
        losses = loss_on_labels(forward.logits, labels, self._alpha, forward.banned_mask)  # [tokens]
        smoothing = self._smoothing
        extra_loss = smoothing.extra_loss(forward.logits, labels, forward.banned_mask) if smoothing.amount else 0
        return forward.sum_over_tokens(losses + extra_loss, **{self._unsmoothed_name: losses.detach().sum()})

    def _fused_cross_entropy(self, forward: ForwardPass) -> TermValue:
        """Compute the usual case, which never needs all the logits in memory at once."""
        token_weights = forward.inverse_lengths if forward.sentence_means else None
        minimised, logged, nll = projected_cross_entropy(
            forward.states, forward.model.projection(), forward.batch.labels, self._smoothing.amount, token_weights
        )
        return TermValue(minimised, logged, {self._unsmoothed_name: nll})
