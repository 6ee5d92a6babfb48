"""What all jobs that train share, once they have their loop."""

import logging
from collections.abc import Mapping
from typing import Any, TypeVar

import torch

from tolmach.ml.core.events import Report, Started
from tolmach.ml.core.processes import stop_requests
from tolmach.ml.nn.products import cpu_has_bfloat16
from tolmach.ml.training.devices import keep_freed_memory
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.loop import Loop
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.settings import RunSettings

S = TypeVar("S", bound=RunSettings)

log = logging.getLogger(__name__)


def within_reach(settings: S, device: torch.device, process_group: ProcessGroup) -> S:
    """A job may span or change machines, and all its processes must compute in one type."""
    if settings.precision == "bf16" and device.type == "cpu" and not all(process_group.gather(cpu_has_bfloat16())):
        log.warning("A CPU of this job has no bfloat16 instructions, so the products are in float32.")
        return settings.model_copy(update={"precision": "fp32"})
    return settings


def run_loop(
    loop: Loop[Any], progress: ModelProgress, report: Report, facts: Mapping[str, int]
) -> dict[str, Any] | None:
    """The job's result, or None if it was asked to stop first."""
    trainer, process_group = loop.trainer, loop.trainer.process_group
    facts = {"parameters": sum(parameter.numel() for parameter in trainer.model.parameters()), **facts}
    log.info("Training on %d x %s from update %d: %s", process_group.size, trainer.device.type, progress.step, facts)
    report(Started(step=progress.step, fraction=progress.fraction))

    keep_freed_memory()
    loop.try_largest_batches()
    with stop_requests() as stop:
        if not loop.run(progress, Clock(process_group, stop, progress.seconds)):
            return None
    return {
        "best": process_group.run_on_main(loop.saver.checkpoint_manager.best).model_dump(),
        "stop_reason": progress.stop_reason,
        "updates": progress.step,
        "skipped_updates": progress.skips,
        "epochs": progress.epochs,
        "minutes": progress.seconds / 60,
        **facts,
    }
