"""What all jobs that train share, once they have their loop."""

import logging
from collections.abc import Mapping
from typing import Any, TypeVar

import torch

from tolmach.ml.core.events import Report, Started
from tolmach.ml.nn.products import cpu_has_bfloat16
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.devices import keep_freed_memory
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.loop import run_training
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
    learner: ModelLearner[Any], saver: Saver, progress: ModelProgress, report: Report, facts: Mapping[str, int]
) -> TrainResult | None:
    """Train to the end. Return the job's result, with the counts in `facts`, or None if it was asked to stop first."""
    trainer, process_group = learner.trainer, saver.process_group
    facts = {"parameters": sum(parameter.numel() for parameter in trainer.model.parameters()), **facts}
    log.info("Training on %d x %s from update %d: %s", process_group.size, trainer.device.type, progress.step, facts)
    report(Started(step=progress.step, fraction=progress.fraction))

    keep_freed_memory()
    learner.try_largest_batches()
    if not run_training(learner, saver, progress):
        return None
    best = process_group.run_on_main(saver.checkpoint_manager.best)
    return TrainResult.model_validate(
        {
            "best": best.model_dump(),  # with its defaults, which are keys of the result too
            "stop_reason": progress.stop_reason,
            "updates": progress.step,
            "skipped_updates": progress.skips,
            "epochs": progress.epochs,
            "minutes": progress.seconds / 60,
            **facts,
        }
    )
