"""FlowSeq (Ma et al., 2019), which has five parts: encoder, posterior, prior, length predictor and decoder.

In training, the posterior draws a latent vector z for each position of the target y, the decoder reconstructs y from
those, and the prior learns their density given the source x. In translation, the prior draws them.
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.families.flowseq.canvas import Canvas, EncodedSource, fill_with_eos
from tolmach.ml.families.flowseq.layers import LengthPredictor, ParallelDecoder, Posterior
from tolmach.ml.families.flowseq.prior import Prior
from tolmach.ml.families.flowseq.search import search_in_parallel
from tolmach.ml.families.flowseq.settings import FlowSeqSettings
from tolmach.ml.families.transformer.network import initialize_weights, layer_shape
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.sampling import random_stream
from tolmach.ml.inference.search import ParallelNetwork
from tolmach.ml.nn.encoder_decoder import EncoderDecoder, Sides
from tolmach.ml.nn.stacks import TransformerEncoder

_SCORING_SAMPLES = 8  # from the posterior, to estimate the probability of a given target


class FlowSeq(EncoderDecoder, ParallelNetwork):
    """A non-autoregressive translation network whose latent vectors have a normalising flow as their prior."""

    fits_float16 = False  # rounding errors grow through an inverted flow

    def __init__(
        self,
        settings: FlowSeqSettings,
        vocabulary_size: int,
        activation_checkpointing: bool = False,
        sides: Sides | None = None,
    ) -> None:
        shape, flow = layer_shape(settings), resolved_value(settings.flow)
        super().__init__(vocabulary_size, shape.width, settings.tie_embeddings, sides or Sides())
        self.length_unit = flow.length_unit
        self.latent_width = resolved_value(flow.latent_width)
        num_encoder_layers = resolved_value(settings.num_encoder_layers)
        num_decoder_layers = resolved_value(settings.num_decoder_layers)
        self.add_encoders(lambda: TransformerEncoder(shape, num_encoder_layers, activation_checkpointing))
        self.posterior = Posterior(flow, shape, activation_checkpointing)
        self.decoder = ParallelDecoder(self.latent_width, shape, num_decoder_layers, activation_checkpointing)
        self.length = LengthPredictor(shape.width, flow.length_range, self.length_unit, flow.length_head == "mixture")
        initialize_weights(self, shape.width)
        self.prior = Prior(flow, shape, activation_checkpointing)  # last, because its networks must end in zeros

    def encode(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> EncodedSource:
        """Run the encoder."""
        ((_, embeddings),) = self.embedded_fields(source, source_embeddings)
        return EncodedSource(self.encoder(embeddings, source), source)

    def lay_out(self, source: SequenceBatch, targets: Tensor) -> tuple[Canvas, Tensor]:
        """Return the canvas of padded targets, [batch, length], that end in EOS, and its token at each position."""
        ids = fill_with_eos(targets, self.length_unit)
        canvas = Canvas(ids != PAD, self.encode(source))
        return canvas, canvas.layout.pack(ids)

    def posterior_states(self, tokens: Tensor, canvas: Canvas) -> Tensor:
        """Return the states, [positions, width], from which the posterior's heads predict the latent vectors."""
        return cast(Tensor, self.posterior(self.look_up(self.target_embedding, tokens), canvas))

    def importance_weights(self, tokens: Tensor, canvas: Canvas, noise: Tensor) -> Tensor:
        """Return log p(y, z | x) - log q(z | y, x) for each draw of z: [samples, batch].

        `noise` is [samples, positions, latent width]. The mean of the weights' exponentials estimates
        p(y | x, length).
        """
        posterior = self.posterior.heads(self.posterior_states(tokens, canvas))
        weights = []
        for sample_noise in noise:
            latents, log_posterior = posterior.sample(canvas, sample_noise)
            logits = self.logits(self.decoder(latents, canvas))
            log_likelihood = -canvas.per_example(nn.functional.cross_entropy(logits, tokens, reduction="none"))
            weights.append(log_likelihood + self.prior.log_density(latents, canvas) - log_posterior)
        return torch.stack(weights)

    def estimate_log_probabilities(
        self, source: EncodedSource, targets: list[list[int]], streams: Sequence[np.random.Generator], num_samples: int
    ) -> list[float]:
        """Estimate log p(y | x) of each target and its length by importance sampling, which on average falls short.

        Each target takes its noise from its own random stream.
        """
        ids = fill_with_eos(SequenceBatch.of(targets, self.device).ids, self.length_unit)
        canvas = Canvas(ids != PAD, source)
        noise = self.draw_noise(streams, canvas.lengths.tolist(), num_samples)
        weights = self.importance_weights(canvas.layout.pack(ids), canvas, noise)
        return (weights.logsumexp(0) - math.log(num_samples) - self.length.loss(source, canvas.lengths)).tolist()

    def draw_noise(self, streams: Sequence[np.random.Generator], lengths: Sequence[int], num_samples: int) -> Tensor:
        """Return standard normal noise, [samples, positions, latent width], each target's from its own stream."""
        by_target = [
            stream.standard_normal((num_samples, length, self.latent_width), np.float32)
            for stream, length in zip(streams, lengths, strict=True)
        ]
        return torch.from_numpy(np.concatenate(by_target, axis=1)).to(self.projection())

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        return source.layout.unpack(self.encode(source, source_embeddings).states)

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
        """Return the attention of the posterior, which is the only part that reads the target."""
        source = SequenceBatch.of([source_ids for source_ids, _ in pairs], self.device)
        targets = SequenceBatch.of([target_ids for _, target_ids in pairs], self.device).ids
        canvas, tokens = self.lay_out(source, targets)
        states = self.posterior.input_states(self.target_embedding(tokens), canvas)
        weights = torch.stack(self.posterior.stack.cross_attention_weights(states, canvas))
        # A target that fills its canvas has no position for EOS, which then looks where its last token does.
        rows = torch.arange(targets.size(1), device=targets.device).minimum(canvas.lengths[:, None] - 1)
        return weights.take_along_dim(rows[None, :, None, :, None], dim=3)

    def pair_log_probabilities(self, pairs: Sequence[IdPair]) -> list[float]:
        """Return estimates, which are the same each time."""
        sources = [source_ids for source_ids, _ in pairs]
        targets = [target_ids for _, target_ids in pairs]
        streams = [random_stream(source_ids, seed=0) for source_ids in sources]
        encoded = self.encode(SequenceBatch.of(sources, self.device))
        return self.estimate_log_probabilities(encoded, targets, streams, _SCORING_SAMPLES)
