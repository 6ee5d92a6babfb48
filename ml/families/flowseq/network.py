"""The five parts of FlowSeq: encoder, posterior, prior, length predictor and decoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.families.flowseq.canvas import Canvas, Read, fill_with_eos
from tolmach.ml.families.flowseq.layers import ParallelStack, PositionQueries
from tolmach.ml.families.flowseq.lengths import LengthPredictor
from tolmach.ml.families.flowseq.prior import Prior
from tolmach.ml.families.flowseq.search import log_likelihoods, search_in_parallel
from tolmach.ml.families.transformer.network import initialize, layer_shape
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.sampling import random_stream
from tolmach.ml.inference.search import ParallelNetwork
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.encoder_decoder import EncoderDecoder, Sides
from tolmach.ml.nn.flows.gaussian import GaussianHeads
from tolmach.ml.nn.products import Linear
from tolmach.ml.nn.stacks import Encoder

if TYPE_CHECKING:
    from tolmach.ml.families.flowseq.settings import FlowSeqSettings, FlowSettings

_FIRST_DEVIATION = 0.05  # of the posterior's heads
_SCORING_SAMPLES = 8  # from the posterior, to estimate the probability of a given target


class Posterior(nn.Module):
    def __init__(self, settings: "FlowSettings", shape: LayerShape, recompute: bool) -> None:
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
    def __init__(self, latent_width: int, shape: LayerShape, num_layers: int, recompute: bool) -> None:
        super().__init__()
        self.widen = Linear(latent_width, shape.width)
        self.queries = PositionQueries(shape)
        self.stack = ParallelStack(shape, num_layers, recompute)

    def forward(self, latents: Tensor, canvas: Canvas) -> Tensor:
        own, places = self.widen(latents), self.stack.places(canvas)
        # A position also has its own latent vector outright, which attention would take long to find.
        return cast(Tensor, self.stack(own + self.queries(places, own + places, canvas), canvas))


class FlowSeq(EncoderDecoder, ParallelNetwork):
    fits_float16 = False  # rounding errors grow through an inverted flow

    def __init__(
        self, settings: "FlowSeqSettings", vocabulary_size: int, recompute: bool = False, sides: Sides | None = None
    ) -> None:
        shape, flow = layer_shape(settings), resolved_value(settings.flow)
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

    def search(
        self,
        sources: list[list[int]],
        max_lengths: Sequence[int],
        options: SearchOptions,
        banned_ids: Sequence[int],
        source_embeddings: Tensor | None = None,
    ) -> list[list[TokenHypothesis]]:
        return search_in_parallel(self, sources, max_lengths, options, banned_ids, source_embeddings)

    def pair_attention(self, pairs: Sequence[IdPair]) -> Tensor:
        source = SequenceBatch.of([source_ids for source_ids, _ in pairs], self.device)
        targets = SequenceBatch.of([target_ids for _, target_ids in pairs], self.device).ids
        canvas, tokens = self.lay_out(source, targets)
        weights = self.attention(tokens, canvas)
        # A target that fills its canvas has no place for EOS, which then looks where its last token does.
        rows = torch.arange(targets.size(1), device=targets.device).minimum(canvas.real.sum(1, keepdim=True) - 1)
        return weights.take_along_dim(rows[None, :, None, :, None], dim=3)

    def pair_log_probabilities(self, pairs: Sequence[IdPair]) -> list[float]:
        sources = [source_ids for source_ids, _ in pairs]
        targets = [target_ids for _, target_ids in pairs]
        streams = [random_stream(source_ids, seed=0) for source_ids in sources]
        encoded = self.read(SequenceBatch.of(sources, self.device))
        return log_likelihoods(self, encoded, targets, streams, _SCORING_SAMPLES)

    def lay_out(self, source: SequenceBatch, targets: Tensor) -> tuple[Canvas, Tensor]:
        """Of [batch, length] that end in EOS: their canvas, and its tokens, [positions]."""
        ids = fill_with_eos(targets, self.unit)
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
