"""The five parts of FlowSeq: encoder, posterior, prior, length predictor and decoder."""

from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.families.flowseq.canvas import Canvas, Read, filled
from tolmach.ml.families.flowseq.layers import ParallelStack, PositionQueries
from tolmach.ml.families.flowseq.lengths import LengthPredictor
from tolmach.ml.families.flowseq.prior import Prior
from tolmach.ml.families.transformer.network import initialize
from tolmach.ml.nn.blocks import Shape
from tolmach.ml.nn.encoder_decoder import OwnNetwork, Sides
from tolmach.ml.nn.flows.gaussian import GaussianHeads
from tolmach.ml.nn.products import Linear
from tolmach.ml.nn.stacks import Encoder

if TYPE_CHECKING:
    from tolmach.ml.families.config import ModelSettings
    from tolmach.ml.families.flowseq.config import FlowSettings

_FIRST_DEVIATION = 0.05  # of the posterior's heads


class Posterior(nn.Module):
    def __init__(self, settings: "FlowSettings", shape: Shape, recompute: bool) -> None:
        super().__init__()
        self.token_dropout = settings.token_dropout
        self.stack = ParallelStack(shape, resolved_value(settings.num_posterior_layers), recompute)
        self.heads = GaussianHeads(shape.width, resolved_value(settings.latent_width), _FIRST_DEVIATION)

    def dropped(self, embeddings: Tensor) -> Tensor:
        """Of whole tokens, so that a latent vector is no mere copy of its own, which the prior could not learn."""
        return embeddings * nn.functional.dropout(torch.ones_like(embeddings[:, :1]), self.token_dropout, self.training)

    def placed(self, embeddings: Tensor, canvas: Canvas) -> Tensor:
        positions = self.stack.positions
        return cast(Tensor, positions.dropout(self.dropped(embeddings) * positions.scale + self.stack.places(canvas)))

    def forward(self, embeddings: Tensor, canvas: Canvas) -> Tensor:
        """What the heads read. Both are [positions, width]."""
        return cast(Tensor, self.stack(self.placed(embeddings, canvas), canvas))


class Decoder(nn.Module):
    def __init__(self, latent_width: int, shape: Shape, num_layers: int, recompute: bool) -> None:
        super().__init__()
        self.widen = Linear(latent_width, shape.width)
        self.queries = PositionQueries(shape)
        self.stack = ParallelStack(shape, num_layers, recompute)

    def forward(self, latents: Tensor, canvas: Canvas) -> Tensor:
        own, places = self.widen(latents), self.stack.places(canvas)
        # A position also has its own latent vector outright, which attention would take long to find.
        return cast(Tensor, self.stack(own + self.queries(places, own + places, canvas), canvas))


class FlowSeq(OwnNetwork):
    fits_float16 = False  # rounding errors grow through an inverted flow

    def __init__(
        self, settings: "ModelSettings", vocabulary_size: int, recompute: bool = False, sides: Sides | None = None
    ) -> None:
        shape, flow = Shape.of(settings), resolved_value(settings.flow)
        super().__init__(vocabulary_size, shape.width, settings.tie_embeddings, sides or Sides())
        self.unit, self.latent_width = flow.length_unit, resolved_value(flow.latent_width)
        self.add_encoders(lambda: Encoder(shape, resolved_value(settings.num_encoder_layers), recompute))
        self.posterior = Posterior(flow, shape, recompute)
        self.decoder = Decoder(self.latent_width, shape, resolved_value(settings.num_decoder_layers), recompute)
        self.length = LengthPredictor(shape.width, flow.length_range, self.unit, flow.length_head == "mixture")
        initialize(self, shape.width)
        self.prior = Prior(flow, shape, recompute)  # after that, because its networks must end in zeros

    def read(self, source: SequenceBatch, embeddings: Tensor | None = None) -> Read:
        ((_, embedded),) = self.embedded_fields(source, embeddings)
        return Read(self.encoder(embedded, source), source)

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        return source.layout.unpack(self.read(source, source_embeddings).states)

    def lay_out(self, source: SequenceBatch, targets: Tensor) -> tuple[Canvas, Tensor]:
        """Of [batch, length] that end in EOS: their canvas, and its tokens, [positions]."""
        ids = filled(targets, self.unit)
        canvas = Canvas(ids != PAD, self.read(source))
        return canvas, canvas.layout.pack(ids)

    def posterior_states(self, tokens: Tensor, canvas: Canvas) -> Tensor:
        return cast(Tensor, self.posterior(self.look_up(self.target_embedding, tokens), canvas))

    def attention(self, tokens: Tensor, canvas: Canvas) -> Tensor:
        """The posterior's, which alone reads the target: [layers, batch, heads, target, source]."""
        placed = self.posterior.placed(self.target_embedding(tokens), canvas)
        return torch.stack(self.posterior.stack.source_weights(placed, canvas))

    def log_likelihood(self, tokens: Tensor, latents: Tensor, canvas: Canvas) -> Tensor:
        """[batch], log p(y | z, x)."""
        logits = self.logits(self.decoder(latents, canvas))
        return -canvas.per_example(nn.functional.cross_entropy(logits, tokens, reduction="none"))

    def importance_weights(self, tokens: Tensor, canvas: Canvas, noises: Tensor) -> Tensor:
        """[samples, batch] of logarithms, whose mean exponential estimates p(y | x, length).

        `noises` is [samples, positions, latent width].
        """
        posterior, weights = self.posterior.heads(self.posterior_states(tokens, canvas)), []
        for noise in noises:
            latents, proposed = posterior.sample(canvas, noise)
            joint = self.log_likelihood(tokens, latents, canvas) + self.prior.log_density(latents, canvas)
            weights.append(joint - proposed)
        return torch.stack(weights)
