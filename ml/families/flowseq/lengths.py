"""How long the target is, as a difference from the source's length."""

import torch
from torch import Tensor, nn

from tolmach.ml.families.flowseq.canvas import Read
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.flows.logistic_mixture import LogisticMixture, num_outputs

_DROPOUT = 0.33
_COMPONENTS = 3


class LengthPredictor(nn.Module):
    def __init__(self, width: int, reach: int, unit: int, mixture: bool) -> None:
        """The difference is at most `reach` either way, and a length is a positive multiple of `unit`."""
        super().__init__()
        self.reach, self.unit, self.mixture = reach, unit, mixture
        outputs = num_outputs(1, _COMPONENTS) if mixture else 2 * reach + 1
        hidden = [nn.Linear(width, width), nn.ELU(), nn.Linear(width, width), nn.ELU()]
        self.layers = nn.Sequential(*hidden, Dropout(_DROPOUT), nn.Linear(width, outputs))

    def forward(self, source: Read) -> tuple[Tensor, Tensor]:
        """The lengths within reach and their log-probabilities, -inf where not allowed. Each is [batch, classes]."""
        classes = torch.arange(2 * self.reach + 1, device=source.states.device)
        lengths = source.lengths[:, None] + classes - self.reach
        scores = self.layers(source.summary).to(next(self.parameters()).dtype)
        if self.mixture:
            scores = LogisticMixture.of(scores[:, None], 1, len(classes)).log_probability(classes[:, None])
        return lengths, scores.masked_fill((lengths <= 0) | (lengths % self.unit != 0), -torch.inf).log_softmax(1)

    def loss(self, source: Read, gold: Tensor, smoothing: float = 0) -> Tensor:
        """[batch]. A gold length that is out of reach counts as the nearest within."""
        lengths, log_probabilities = self.forward(source)
        allowed = log_probabilities > -torch.inf
        nearest = (lengths - gold[:, None]).abs().float().where(allowed, torch.inf).argmin(1, keepdim=True)
        mean = log_probabilities.where(allowed, 0).sum(1) / allowed.sum(1)
        return -(1 - smoothing) * log_probabilities.gather(1, nearest).squeeze(1) - smoothing * mean
