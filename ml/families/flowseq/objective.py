"""The evidence lower bound, and the stages in which FlowSeq comes to train on it."""

import math
from collections.abc import Callable
from random import Random
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from tolmach.ml.training.objectives.settings import VariationalSettings

_INITIALIZATION_PAIRS = 512
_LENGTH_SMOOTHING = 0.1


def initialization_batch(network: FlowSeq, corpus: EncodedCorpus, seed: int) -> PairBatch:
    """Return a large random batch, from which the flow's layers take their first scales."""
    indices = Random(seed).sample(range(len(corpus)), min(len(corpus), _INITIALIZATION_PAIRS))
    return to_device(PairBatch.of([corpus[index] for index in indices]), network.device)


def lay_out_batch(model: FlowSeq, batch: PairBatch) -> tuple[Canvas, Tensor]:
    return model.lay_out(batch.source, batch.prefix.layout.unpack(batch.labels))


def negative_elbo(
    model: FlowSeq, batch: PairBatch, num_samples: int = 1, kl_weight: float = 1, smoothing: float = 0
) -> Loss:
    """Without samples it is an autoencoder's loss: the decoder reads the posterior's mean, and there is no KL."""
    canvas, tokens = lay_out_batch(model, batch)
    states, reconstructions, divergences = model.posterior_states(tokens, canvas), [], []
    posterior = model.posterior.heads(states) if num_samples else None
    for _ in range(num_samples or 1):
        if posterior:
            latents, proposed = posterior.sample(canvas)
            divergences.append((proposed - model.prior.log_density(latents, canvas)).sum())
        else:
            latents = model.posterior.heads.mean(states)
        smoothed, _, plain = projected_cross_entropy(
            model.decoder(latents, canvas), model.projection(), tokens, smoothing
        )
        reconstructions.append(torch.stack([smoothed, plain]))
    smoothed, plain = torch.stack(reconstructions).mean(0)
    divergence = torch.stack(divergences).mean() if divergences else torch.zeros_like(plain)
    length = model.length.loss(canvas.source, canvas.real.sum(1), _LENGTH_SMOOTHING * model.training).sum()
    total = smoothed + kl_weight * divergence + length
    terms = {"loss": total, "reconstruction": plain, "kl": divergence, "length": length}
    count = len(batch.labels)  # and not the filled targets', so that figures compare with other families'
    return Loss(total, count, len(canvas.real), terms | {"kl_weight": plain.new_full((), kl_weight * count)})


class StagedBound(Objective[PairBatch]):
    """First an autoencoder, and then the whole model, with the KL's weight rising to 1.

    The stage follows from the update's number, so a checkpoint needs to hold nothing of it.
    """

    terms = ("loss", "reconstruction", "kl", "length", "kl_weight")

    def __init__(
        self, model: FlowSeq, settings: "VariationalSettings", smoothing: float, large_batch: Callable[[], PairBatch]
    ) -> None:
        self._model, self._settings, self._smoothing, self._large_batch = model, settings, smoothing, large_batch
        self._autoencoder_updates = resolved_value(settings.autoencoder_updates)
        self._flow_update = math.inf  # from 1. Until a run begins, it is at its most demanding.

    def enter_stage(self, update: int) -> bool:
        if update not in (1, self._autoencoder_updates + 1):
            return False
        model, heads = self._model, self._model.posterior.heads
        with_flow = update > self._autoencoder_updates
        if layers := uninitialized(heads, model.prior) if with_flow else uninitialized(heads.mean):
            with initializing(model, layers):
                negative_elbo(model, self._large_batch(), num_samples=with_flow)
        return bool(layers) or update > 1

    def on_update_start(self, update: int) -> None:
        self._flow_update = update - self._autoencoder_updates

    def __call__(self, batch: PairBatch) -> Loss:
        if self._flow_update < 1:
            return negative_elbo(self._model, batch, 0, 0, self._smoothing)
        kl_weight = min(1, self._flow_update / (self._settings.kl_warmup_updates or 1))
        return negative_elbo(self._model, batch, self._settings.num_samples, kl_weight, self._smoothing)
