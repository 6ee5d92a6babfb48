"""A job's curves, passed on to the tools in which people already watch their runs."""

import os
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from tolmach.ml.core.errors import InputError, missing_extra
from tolmach.ml.core.events import Event, Measured, RecipeResolved, Started
from tolmach.ml.training.settings import WandbSettings


class TensorBoard:
    """Writes a job's curves as TensorBoard event files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: SummaryWriter | None = None

    def report(self, event: Event) -> None:
        """Take one of the job's events, and write it if it has points of the curves."""
        if isinstance(event, Started):
            # Where several attempts' files lie in one folder, this hides the steps that are made again.
            self._writer = SummaryWriter(str(self._folder), purge_step=event.step + 1, flush_secs=10)
        elif isinstance(event, Measured) and self._writer:
            for name, value in event.values.items():
                if value is not None:
                    self._writer.add_scalar(name, value, event.step, event.time.timestamp())

    def close(self) -> None:
        """Flush and close the event file, if one was opened."""
        if self._writer:
            self._writer.close()


class WeightsAndBiases:
    """Sends a job's recipe and curves to Weights & Biases, and no text of any corpus.

    It raises `InputError` if the library is missing or cannot start a run.
    """

    def __init__(self, settings: WandbSettings, job_id: str, job_name: str, folder: Path) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # it would call home even in offline mode
        try:
            import wandb
        except ImportError:
            raise InputError(missing_extra("reporting.wandb", "wandb")) from None
        try:
            # Without a limit to finishing, an outage there would hold up the job's outcome for good.
            self._run: Any = wandb.init(
                **settings.model_dump(),
                id=job_id,  # all attempts are one run
                resume="allow" if settings.mode == "online" else None,
                name=job_name,
                dir=folder,
                settings=wandb.Settings(
                    console="off", silent=True, disable_git=True, save_code=False, finish_timeout=15
                ),
            )
        except wandb.Error as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"Weights & Biases did not start: {reason}. Set WANDB_API_KEY where the job runs, or use mode: offline."
            ) from None
        # The library's own step can never go back, but ours does after a resume.
        self._run.define_metric("*", step_metric="update")

    def report(self, event: Event) -> None:
        """Take one of the job's events, and send it if it has the resolved recipe or points of the curves."""
        if isinstance(event, RecipeResolved):
            self._run.config.update(event.recipe, allow_val_change=True)
        elif isinstance(event, Measured):
            self._run.log({"update": event.step, **event.values})

    def close(self) -> None:
        """Send what is left, and mark the run as finished."""
        self._run.finish()
