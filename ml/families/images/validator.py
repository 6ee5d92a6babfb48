"""How well a model does on images that it does not train on, and what it draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from tolmach.ml.data.batches.pairs import BatchIndices
from tolmach.ml.data.images import pictures
from tolmach.ml.data.images.batches import ImageBatch, ImageBatches
from tolmach.ml.families.images.network import ImageNetwork, as_pixels
from tolmach.ml.families.images.wolf import Wolf
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.validation.validator import Validation

_COLUMNS, _ROWS = 8, 4
_SHEET_PIXELS = 2**17  # so that large images get fewer columns and rows


@dataclass(frozen=True)
class ImageValidator:
    """Its draws are the same each time, so equal weights score the same, and pictures show only what was learned."""

    model: ImageNetwork
    batches: ImageBatches
    temperature: float
    process_group: ProcessGroup
    heartbeat: Callable[[], None]

    @torch.no_grad()
    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        self.model.eval()
        groups, mine = self.batches.groups(0), []
        for first in range(0, len(groups), self.process_group.size):
            if clock.must_stop():
                return None
            if (number := first + self.process_group.rank) < len(groups):
                torch.manual_seed(number)
                mine.append(
                    {name: own.sum().item() for name, own in self.model.bits(self._images(groups[number])).items()}
                )
            self.heartbeat()
        sums, count = [batch for share in self.process_group.gather(mine) for batch in share], len(self.batches.members)
        terms = {name: math.fsum(batch[name] for batch in sums) / count for name in self.model.terms}
        total = sum(terms.values())
        drawn = self._pictures(clock) if self.process_group.is_main and math.isfinite(total) else {}
        return Validation({"bits_per_dim": total}, diagnostics=terms if len(terms) > 1 else {}, pictures=drawn)

    def _images(self, group: BatchIndices) -> ImageBatch:
        return to_device(self.batches.batch(group), self.model.any_weight.device)

    def _pictures(self, clock: Clock) -> dict[str, bytes]:
        """None if the job is asked to stop meanwhile."""

        def heartbeat() -> None:
            self.heartbeat()
            if clock.local_stop.is_set():
                raise InterruptedError

        model, members = self.model, self.batches.members
        count = min(_COLUMNS * _ROWS, _SHEET_PIXELS // (model.shape.height * model.shape.width))
        columns = min(count, _COLUMNS)
        generator = torch.Generator(model.any_weight.device).manual_seed(0)
        try:
            sheets = {"samples": model.synthesize(count, self.temperature, generator, None, heartbeat)}
        except InterruptedError:
            return {}
        if isinstance(model, Wolf) and model.code:
            spread = members[np.linspace(0, len(members) - 1, 2 * columns).astype(int)]
            first, second = map(self._images, np.split(spread, 2))
            one, other = model.switch(first, second)
            sheets["switches"] = torch.cat([first.values, one, other, second.values])
        return {name: pictures.png(pictures.grid(as_pixels(values), columns)) for name, values in sheets.items()}
