"""Validation of a model of images: its bits per dimension on the validation images, and sheets of what it draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import BatchIndices
from tolmach.ml.data.images import pictures
from tolmach.ml.data.images.batches import ImageBatch, ImageBatches
from tolmach.ml.families.images.network import ImageNetwork, as_pixels
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.validation.validator import Validation

_COLUMNS, _ROWS = 8, 4  # of a sheet of samples
_SHEET_PIXELS = 2**17  # so that large images get fewer columns and rows


@dataclass(frozen=True)
class ImageValidator:
    """The `Validator` of a model of images.

    Its random draws are the same each time, so equal weights score the same, and two sheets differ only in what the
    model has learned.
    """

    network: ImageNetwork
    batches: ImageBatches
    temperature: float  # of the samples
    process_group: ProcessGroup
    heartbeat: Callable[[], None]

    @torch.no_grad()
    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        self.network.eval()
        terms = self._mean_bits(clock)
        if terms is None:
            return None
        total = sum(terms.values())
        sheets = self._sheets(clock) if self.process_group.is_main and math.isfinite(total) else {}
        return Validation({"bits_per_dim": total}, diagnostics=terms if len(terms) > 1 else {}, pictures=sheets)

    def _mean_bits(self, clock: Clock) -> dict[str, float] | None:
        """Return each term's mean bits per dimension, or None if the job is stopped. The processes share the work."""
        groups = self.batches.groups(0)
        local_sums = []
        for first in range(0, len(groups), self.process_group.size):
            if clock.must_stop():
                return None
            number = first + self.process_group.rank
            if number < len(groups):
                torch.manual_seed(number)
                bits = self.network.bits(self._images(groups[number]))
                local_sums.append({name: per_image.sum().item() for name, per_image in bits.items()})
            self.heartbeat()
        batch_sums = [sums for process_sums in self.process_group.gather(local_sums) for sums in process_sums]
        num_images = len(self.batches.members)
        return {name: math.fsum(sums[name] for sums in batch_sums) / num_images for name in self.network.term_names}

    def _sheets(self, clock: Clock) -> dict[str, bytes]:
        """Return PNG files of samples, and of switched codes if the model has a global code, unless the job stops."""

        def check_cancelled() -> None:
            self.heartbeat()
            if clock.local_stop.is_set():
                raise InterruptedError

        network = self.network
        num_samples = min(_COLUMNS * _ROWS, _SHEET_PIXELS // (network.shape.height * network.shape.width))
        num_columns = min(num_samples, _COLUMNS)
        generator = torch.Generator(network.device).manual_seed(0)
        try:
            sheets = {"samples": network.synthesize(num_samples, self.temperature, generator, None, check_cancelled)}
        except InterruptedError:
            return {}
        if network.code_width:
            sheets["switches"] = self._switches(num_columns)
        return {name: pictures.png(pictures.grid(as_pixels(values), num_columns)) for name, values in sheets.items()}

    def _switches(self, num_columns: int) -> Tensor:
        """Return two rows of validation images, and between them both rows with their global codes switched."""
        members = self.batches.members
        evenly_spread = members[np.linspace(0, len(members) - 1, 2 * num_columns).astype(int)]
        top, bottom = map(self._images, np.split(evenly_spread, 2))
        return torch.cat([top.values, *self.network.switch(top, bottom), bottom.values])

    def _images(self, indices: BatchIndices) -> ImageBatch:
        return to_device(self.batches.batch(indices), self.network.device)
