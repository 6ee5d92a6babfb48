"""The evidence lower bound (ELBO), and the stages in which FlowSeq comes to train on it."""

import math
from collections.abc import Callable
from random import Random

import torch
from torch import Tensor

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.families.flowseq.canvas import Canvas
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.nn.flows.initialization import initializing, uninitialized
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.cross_entropy import projected_cross_entropy
from tolmach.ml.training.objectives.objective import Loss, Objective
from tolmach.ml.training.objectives.settings import VariationalSettings

_INITIALIZATION_PAIRS = 512
_LENGTH_SMOOTHING = 0.1


def initialization_batch(network: FlowSeq, corpus: EncodedCorpus, seed: int) -> PairBatch:
    """Return a large random batch, from which the flow's layers take their first scales."""
    indices = Random(seed).sample(range(len(corpus)), min(len(corpus), _INITIALIZATION_PAIRS))
    return to_device(PairBatch.of([corpus[index] for index in indices]), network.device)


def lay_out_batch(network: FlowSeq, batch: PairBatch) -> tuple[Canvas, Tensor]:
    """Return the canvas of a batch's targets, and its token at each position."""
    return network.lay_out(batch.source, batch.prefix.layout.unpack(batch.labels))


def negative_elbo(
    network: FlowSeq, batch: PairBatch, num_samples: int = 1, kl_weight: float = 1, smoothing: float = 0
) -> Loss:
    """Return a batch's summed loss: reconstruction, plus the weighted KL divergence, plus the loss of the lengths.

    With no samples it is an autoencoder's loss: the decoder reads the posterior's mean, and there is no divergence.
    """
    canvas, tokens = lay_out_batch(network, batch)
    states = network.posterior_states(tokens, canvas)
    posterior = network.posterior.heads(states) if num_samples else None
    reconstructions, divergences = [], []
    for _ in range(num_samples or 1):
        if posterior:
            latents, log_posterior = posterior.sample(canvas)
            divergences.append((log_posterior - network.prior.log_density(latents, canvas)).sum())
        else:
            latents = network.posterior.heads.mean(states)
        decoded = network.decoder(latents, canvas)
        smoothed, _, unsmoothed = projected_cross_entropy(decoded, network.projection(), tokens, smoothing)
        reconstructions.append(torch.stack([smoothed, unsmoothed]))
    smoothed, unsmoothed = torch.stack(reconstructions).mean(0)
    divergence = torch.stack(divergences).mean() if divergences else torch.zeros_like(unsmoothed)
    length_smoothing = _LENGTH_SMOOTHING if network.training else 0.0
    length_loss = network.length.loss(canvas.source, canvas.lengths, length_smoothing).sum()
    total = smoothed + kl_weight * divergence + length_loss

    num_tokens = len(batch.labels)  # and not the canvas's positions, so that figures compare with other families'
    terms = {
        "loss": total,
        "reconstruction": unsmoothed,
        "kl": divergence,
        "length": length_loss,
        "kl_weight": unsmoothed.new_full((), kl_weight * num_tokens),  # a curve divides it by the tokens again
    }
    return Loss(total, num_tokens, len(canvas.real), terms)


class StagedElbo(Objective[PairBatch]):
    """Trains an autoencoder first, and then the whole model, with the weight of the KL divergence rising to 1.

    The stage follows from the update's number, so a checkpoint needs to hold nothing of it.
    """

    term_names = ("loss", "reconstruction", "kl", "length", "kl_weight")

    def __init__(
        self, network: FlowSeq, settings: VariationalSettings, smoothing: float, large_batch: Callable[[], PairBatch]
    ) -> None:
        """`large_batch` is called at the start of each stage, for the layers that take their scale from data."""
        self._network = network
        self._settings = settings
        self._smoothing = smoothing
        self._large_batch = large_batch
        self._autoencoder_updates = resolved_value(settings.autoencoder_updates)
        # Counts from 1 in the second stage. The trial of the largest batch comes before any update, and must cost most.
        self._update_with_prior = math.inf

    def enter_stage(self, update: int) -> bool:
        if update not in (1, self._autoencoder_updates + 1):
            return False
        network, heads = self._network, self._network.posterior.heads
        has_prior = update > self._autoencoder_updates
        layers = uninitialized(heads, network.prior) if has_prior else uninitialized(heads.mean)
        if layers:
            with initializing(network, layers):
                negative_elbo(network, self._large_batch(), num_samples=1 if has_prior else 0)
        return bool(layers) or update > 1

    def on_update_start(self, update: int) -> None:
        self._update_with_prior = update - self._autoencoder_updates

    def __call__(self, batch: PairBatch) -> Loss:
        if self._update_with_prior < 1:
            return negative_elbo(self._network, batch, num_samples=0, kl_weight=0, smoothing=self._smoothing)
        kl_weight = min(1, self._update_with_prior / (self._settings.kl_warmup_updates or 1))
        return negative_elbo(self._network, batch, self._settings.num_samples, kl_weight, self._smoothing)
