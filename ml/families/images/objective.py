"""Bits per dimension, as what the trainer minimises."""

import numpy as np
import torch

from tolmach.ml.data.images.batches import ImageBatch, ImageBatches
from tolmach.ml.families.images.network import ImageNetwork
from tolmach.ml.families.images.settings import ImageBound
from tolmach.ml.nn.flows.initialization import initializing, uninitialized
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.objective import Loss, Objective

_INITIALIZING_VALUES = 1_500_000  # about 500 colour images of 32x32


class BitsPerDimension(Objective[ImageBatch]):
    def __init__(self, model: ImageNetwork, bound: ImageBound, batches: ImageBatches) -> None:
        self._model, self._bound, self._batches = model, bound, batches

    @property
    def terms(self) -> tuple[str, ...]:
        return "loss", *(self._model.terms if len(self._model.terms) > 1 else ())

    def enter_stage(self, update: int) -> bool:
        if update > 1 or not (layers := uninitialized(self._model)):
            return False
        count = max(self._batches.size, min(_INITIALIZING_VALUES // self._model.shape.dimensions, 2048))
        images = self._batches.batch(np.concatenate(self._batches.groups(0))[:count])
        with initializing(self._model, layers):
            self._model.nats(to_device(images, self._model.any_weight.device))
        return True

    def __call__(self, batch: ImageBatch) -> Loss:
        bits = self._model.bits(batch, self._bound.num_samples)  # each [batch]
        terms = {name: own.sum() for name, own in bits.items()}
        trained = total = torch.stack(list(terms.values())).sum()
        if free := self._bound.free_bits:  # Kingma et al., 2016. The curves stay those of the bound.
            trained = total - bits["kl"].clamp(max=free / self._model.shape.dimensions).sum()
        return Loss(trained, len(batch), len(batch), terms | {"loss": total})
