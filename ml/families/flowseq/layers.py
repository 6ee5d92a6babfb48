"""The parts of FlowSeq beside its prior: the posterior, the decoder and the predictor of lengths.

Their Transformer layers have no causal mask, so every target position sees all the others.
"""

from typing import cast

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.flowseq.canvas import Canvas, EncodedSource
from tolmach.ml.families.flowseq.settings import FlowSettings
from tolmach.ml.nn.attention import CrossAttention
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.flows.gaussian import GaussianHeads
from tolmach.ml.nn.flows.logistic_mixture import LogisticMixture, num_outputs
from tolmach.ml.nn.products import Linear
from tolmach.ml.nn.source_attention import SourceMemory
from tolmach.ml.nn.stacks import DecoderLayer, LayerStack

_INITIAL_DEVIATION = 0.05  # of the posterior's heads
_LENGTH_DROPOUT = 0.33
_LENGTH_COMPONENTS = 3


class ParallelStack(LayerStack):
    """Decoder layers over a canvas, without a causal mask."""

    def __init__(self, shape: LayerShape, num_layers: int, activation_checkpointing: bool) -> None:
        super().__init__(shape, [DecoderLayer(shape, 1) for _ in range(num_layers)], activation_checkpointing)

    def position_encodings(self, canvas: Canvas) -> Tensor:
        """Return the sinusoidal encoding of each position of the canvas: [positions, width]."""
        return self.positions.table[canvas.positions]

    def forward(self, states: Tensor, canvas: Canvas) -> Tensor:
        """Return the output for states of [positions, width], which must have their position encodings already."""
        for layer in cast(list[DecoderLayer], self.layers):
            states = self.run_layer(layer, states, canvas.layout, canvas.mask, _source_memory(layer, canvas))
        return cast(Tensor, self.norm(states))

    def cross_attention_weights(self, states: Tensor, canvas: Canvas) -> list[Tensor]:
        """Return each layer's attention over the source: [batch, heads, target, source]."""
        by_layer = []
        for layer in cast(list[DecoderLayer], self.layers):
            inputs = states, canvas.layout, canvas.mask, _source_memory(layer, canvas)
            by_layer += layer.cross_attention_weights(*inputs)
            states = layer(*inputs)
        return by_layer


def _source_memory(layer: DecoderLayer, canvas: Canvas) -> list[SourceMemory]:
    return layer.cross_attention.read([(canvas.source.states, canvas.source.sentences)])


class PositionalAttention(nn.Module):
    """Attention over a canvas's states, in which the queries are the position encodings (Gu et al., 2018)."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.attention = CrossAttention(shape.width, shape.num_heads, shape.inner_dropout)

    def forward(self, encodings: Tensor, states: Tensor, canvas: Canvas) -> Tensor:
        """Return the position encodings plus what they gather from the states. All are [positions, width]."""
        context = self.attention.keys_and_values(states, canvas.layout)
        return cast(Tensor, encodings + self.attention(encodings, canvas.layout, context, canvas.mask))


class Posterior(nn.Module):
    """The network of q(z | y, x), which reads the target. Its `heads` turn its states into a Gaussian."""

    def __init__(self, settings: FlowSettings, shape: LayerShape, activation_checkpointing: bool) -> None:
        super().__init__()
        self.token_dropout = settings.token_dropout
        self.stack = ParallelStack(shape, resolved_value(settings.num_posterior_layers), activation_checkpointing)
        self.heads = GaussianHeads(shape.width, resolved_value(settings.latent_width), _INITIAL_DEVIATION)

    def drop_tokens(self, embeddings: Tensor) -> Tensor:
        """Return the embeddings with some zeroed whole, in training.

        Otherwise a latent vector would be a mere copy of its token, which the prior could not learn.
        """
        return embeddings * nn.functional.dropout(torch.ones_like(embeddings[:, :1]), self.token_dropout, self.training)

    def input_states(self, embeddings: Tensor, canvas: Canvas) -> Tensor:
        """Return the first layer's input: the target's embeddings, scaled and with their positions."""
        positions = self.stack.positions
        scaled = self.drop_tokens(embeddings) * positions.scale
        return cast(Tensor, positions.dropout(scaled + self.stack.position_encodings(canvas)))

    def forward(self, embeddings: Tensor, canvas: Canvas) -> Tensor:
        """Return the states that the heads read, for the target's embeddings. Both are [positions, width]."""
        return cast(Tensor, self.stack(self.input_states(embeddings, canvas), canvas))


class ParallelDecoder(nn.Module):
    """The network of p(y | z, x), which turns all latent vectors into output states at once."""

    def __init__(self, latent_width: int, shape: LayerShape, num_layers: int, activation_checkpointing: bool) -> None:
        super().__init__()
        self.widen = Linear(latent_width, shape.width)
        self.queries = PositionalAttention(shape)
        self.stack = ParallelStack(shape, num_layers, activation_checkpointing)

    def forward(self, latents: Tensor, canvas: Canvas) -> Tensor:
        """Return states of [positions, width] for latent vectors of [positions, latent width]."""
        widened = self.widen(latents)
        encodings = self.stack.position_encodings(canvas)
        gathered = self.queries(encodings, widened + encodings, canvas)
        # A position also gets its own latent vector directly, which attention would take long to find.
        return cast(Tensor, self.stack(widened + gathered, canvas))


class LengthPredictor(nn.Module):
    """Predicts a target's length as a difference from its source's."""

    def __init__(self, width: int, max_difference: int, length_unit: int, uses_mixture: bool) -> None:
        """A length must be a positive multiple of `length_unit`."""
        super().__init__()
        self.max_difference = max_difference
        self.length_unit = length_unit
        self.uses_mixture = uses_mixture
        output_width = num_outputs(1, _LENGTH_COMPONENTS) if uses_mixture else 2 * max_difference + 1
        hidden = [nn.Linear(width, width), nn.ELU(), nn.Linear(width, width), nn.ELU()]
        self.layers = nn.Sequential(*hidden, Dropout(_LENGTH_DROPOUT), nn.Linear(width, output_width))

    def forward(self, source: EncodedSource) -> tuple[Tensor, Tensor]:
        """Return the lengths within reach and their log-probabilities, which are -inf for a length that is not allowed.

        Each is [batch, classes].
        """
        classes = torch.arange(2 * self.max_difference + 1, device=source.states.device)
        lengths = source.lengths[:, None] + classes - self.max_difference
        scores = self.layers(source.last_states).to(next(self.parameters()).dtype)
        if self.uses_mixture:
            scores = LogisticMixture.of(scores[:, None], 1, len(classes)).log_probability(classes[:, None])
        is_banned = (lengths <= 0) | (lengths % self.length_unit != 0)
        return lengths, scores.masked_fill(is_banned, -torch.inf).log_softmax(1)

    def loss(self, source: EncodedSource, true_lengths: Tensor, smoothing: float = 0) -> Tensor:
        """Return each true length's smoothed cross-entropy, [batch]. One out of reach counts as the nearest within."""
        lengths, log_probabilities = self.forward(source)
        is_allowed = log_probabilities > -torch.inf
        distances = (lengths - true_lengths[:, None]).abs().float().where(is_allowed, torch.inf)
        nearest = distances.argmin(1, keepdim=True)
        mean = log_probabilities.where(is_allowed, 0).sum(1) / is_allowed.sum(1)
        return -(1 - smoothing) * log_probabilities.gather(1, nearest).squeeze(1) - smoothing * mean
