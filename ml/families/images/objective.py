"""The objective of every model of images: bits per dimension."""

import numpy as np
import torch

from tolmach.ml.data.images.batches import ImageBatch, ImageBatches
from tolmach.ml.families.images.network import ImageNetwork
from tolmach.ml.families.images.settings import ImageBound
from tolmach.ml.nn.flows.initialization import initializing, uninitialized
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.objective import Loss, Objective

# The batch from which a flow's layers take their first scales.
_INITIALIZATION_VALUES = 1_500_000  # about 500 colour images of 32x32
_MAX_INITIALIZATION_IMAGES = 2048


class BitsPerDimension(Objective[ImageBatch]):
    """Minimises the images' negative log-likelihood in bits for each value, or the variational bound on that."""

    def __init__(self, network: ImageNetwork, settings: ImageBound, batches: ImageBatches) -> None:
        """Before the first update, any layers that take their scale from data do so from `batches`."""
        self._network = network
        self._settings = settings
        self._batches = batches

    @property
    def term_names(self) -> tuple[str, ...]:
        parts = self._network.term_names
        return ("loss", *parts) if len(parts) > 1 else ("loss",)

    def enter_stage(self, update: int) -> bool:
        layers = uninitialized(self._network) if update == 1 else []
        if not layers:
            return False
        num_images = min(_INITIALIZATION_VALUES // self._network.shape.dimensions, _MAX_INITIALIZATION_IMAGES)
        indices = np.concatenate(self._batches.groups(0))[: max(num_images, self._batches.size)]
        with initializing(self._network, layers):
            self._network.nats(to_device(self._batches.batch(indices), self._network.device))
        return True

    def __call__(self, batch: ImageBatch) -> Loss:
        bits = self._network.bits(batch, self._settings.num_samples)  # each [batch]
        terms = {name: per_image.sum() for name, per_image in bits.items()}
        total = torch.stack(list(terms.values())).sum()
        minimized = total
        if self._settings.free_bits:  # Kingma et al., 2016. The curves stay those of the bound.
            free_per_dimension = self._settings.free_bits / self._network.shape.dimensions
            minimized = total - bits["kl"].clamp(max=free_per_dimension).sum()
        return Loss(minimized, len(batch), len(batch), terms | {"loss": total})
