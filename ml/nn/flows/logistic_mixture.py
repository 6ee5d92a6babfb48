"""A mixture of logistic distributions, cut into bins (Salimans et al., 2017).

The bins' centres run from -1 to 1, and the outer two take the tails. A component's mean for a channel moves with the
values of the channels before it.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

_SMALLEST_LOG_SCALE = -7
_EDGE = 1e-5  # of the uniform draws
_PER_COMPONENT = {1: 3, 3: 10}  # a network's outputs, by the channels


def num_outputs(channels: int, components: int) -> int:
    """Return how many numbers a network must give to describe one mixture."""
    return _PER_COMPONENT[channels] * components


def centres(levels: Tensor, num_levels: int, dtype: torch.dtype) -> Tensor:
    """Return the centre of each level's bin, from -1 to 1."""
    return levels.to(dtype) * (2 / (num_levels - 1)) - 1


@dataclass(frozen=True)
class LogisticMixture:
    """A distribution over whole numbers, the levels, for each of 1 or 3 channels."""

    num_levels: int
    logits: Tensor  # [..., components]
    means: Tensor  # [..., channels, components]
    log_scales: Tensor  # [..., channels, components]
    coefficients: Tensor  # [..., 3 or 0, components]: of red in green, of red in blue, and of green in blue

    @classmethod
    def of(cls, outputs: Tensor, channels: int, num_levels: int) -> Self:
        """Return the mixtures that a network's outputs, [..., num_outputs], describe."""
        if channels not in _PER_COMPONENT:
            raise ValueError(f"The mixture is for 1 or 3 channels, not {channels}.")
        rows = outputs.unflatten(-1, (_PER_COMPONENT[channels], -1))
        logits, means, log_scales, coefficients = rows.tensor_split([1, 1 + channels, 1 + 2 * channels], dim=-2)
        return cls(
            num_levels, logits.squeeze(-2), means, log_scales.clamp(min=_SMALLEST_LOG_SCALE), coefficients.tanh()
        )

    def log_probability(self, levels: Tensor) -> Tensor:
        """Return the log-probability, [...], of whole numbers of [..., channels]."""
        if levels.size(-1) != self.means.size(-2):
            raise ValueError(f"The mixture has {self.means.size(-2)} channels, and the values have {levels.size(-1)}.")
        # On a GPU, looking at the values would make the host wait.
        is_out_of_range = levels.is_cpu and (levels.min() < 0 or int(levels.max()) >= self.num_levels)
        if levels.is_floating_point() or is_out_of_range:
            raise ValueError(f"The values must be whole numbers from 0 to {self.num_levels - 1}.")
        levels = levels[..., None]  # against the components
        values = centres(levels, self.num_levels, self.means.dtype).unbind(-2)
        by_channel = [value - self._mean(values[:channel]) for channel, value in enumerate(values)]
        offsets = torch.stack(by_channel, dim=-2)  # [..., channels, components]
        steepness = (-self.log_scales).exp()
        half_width = 1 / (self.num_levels - 1)  # of a bin
        below_top = logsigmoid((offsets + half_width) * steepness)
        above_bottom = logsigmoid((half_width - offsets) * steepness)
        # sigmoid(a) - sigmoid(b) is sigmoid(a) sigmoid(-b) (1 - exp(b - a)), which loses nothing far from the mean.
        width = (-(-2 * half_width * steepness).expm1()).clamp(min=torch.finfo(steepness.dtype).tiny).log()
        inner = below_top + above_bottom + width
        log_bin_masses = below_top.where(levels == 0, above_bottom.where(levels == self.num_levels - 1, inner))
        return (self.logits.log_softmax(-1) + log_bin_masses.sum(-2)).logsumexp(-1)

    def sample(self, generator: torch.Generator | None = None, temperature: float = 1) -> Tensor:
        """Draw levels, [..., channels]. A temperature below 1 narrows each logistic, and the choice among them."""

        def uniform(like: Tensor) -> Tensor:
            return torch.empty_like(like, memory_format=torch.contiguous_format).uniform_(
                _EDGE, 1 - _EDGE, generator=generator
            )

        negated_gumbel = (-uniform(self.logits).log()).log()
        component = (self.logits - temperature * negated_gumbel).argmax(-1, keepdim=True)
        levels: list[Tensor] = []  # for each channel, [..., 1]
        values: list[Tensor] = []
        for log_scales in self.log_scales.unbind(-2):
            mean = self._mean(values).gather(-1, component)
            scale = log_scales.gather(-1, component).exp()
            value = (mean + temperature * scale * uniform(mean).logit()).clamp(-1, 1)
            # Rounded before the next channel sees it, as in the likelihood.
            levels.append(((value + 1) * (self.num_levels - 1) / 2).round().long())
            values.append(centres(levels[-1], self.num_levels, value.dtype))
        return torch.cat(levels, dim=-1)

    def _mean(self, earlier: list[Tensor] | tuple[Tensor, ...]) -> Tensor:
        """Return the means, [..., components], of the channel that follows those whose values are given."""
        mean = self.means[..., len(earlier), :]
        for row, value in enumerate(earlier, len(earlier) - 1):
            mean = mean + self.coefficients[..., row, :] * value
        return mean
