"""Curves as TensorBoard event files."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from tolmach.ml.core.events import Event, Measured, Started


class TensorBoard:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: SummaryWriter | None = None

    def report(self, event: Event) -> None:
        if isinstance(event, Started):
            # Where several attempts' files lie in one folder, this hides the steps that are made again.
            self._writer = SummaryWriter(str(self._folder), purge_step=event.step + 1, flush_secs=10)
        elif isinstance(event, Measured) and self._writer:
            for name, value in event.values.items():
                if value is not None:
                    self._writer.add_scalar(name, value, event.step, event.time.timestamp())

    def close(self) -> None:
        if self._writer:
            self._writer.close()
