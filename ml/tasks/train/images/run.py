"""The `train` job of the families `wolf` and `pixelcnn`."""

from dataclasses import replace

import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat, Report
from tolmach.ml.core.language_pair import NO_LANGUAGES
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.images.batches import ImageBatches
from tolmach.ml.families.images.objective import BitsPerDimension
from tolmach.ml.families.images.validator import ImageValidator
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.tasks.train.images.defaults import resolve
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.looping import run_loop, within_reach
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.training.checkpoints.checkpoint import new_checkpoint
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.devices import best_precision, choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.micro_batches import MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer

_NOAM_WIDTH = 256  # these models have no one width for that schedule


def train_images(recipe: ImageRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> TrainResult | None:
    checkpoint_manager, corpora = (
        CheckpointManager(plan.folder, recipe.checkpoints, report),
        {n: Corpus(f) for n, f in plan.corpora.items()},
    )
    device = choose_device(recipe.resources.device, process_group)

    def prepare(given: ImageRecipe) -> tuple[ImageRecipe, str | None]:
        given = given.fitted({name: corpus.manifest for name, corpus in corpora.items()})
        images = len(corpora[given.data.train]) - (given.data.held_out_images or 0)
        given = resolve(given, images, "cuda" if device.type == "cuda" else "cpu", best_precision(device, False))
        plan.announce(given, report)
        return given, checkpoint_manager.reopen(plan.earlier)

    recipe, resume_from = process_group.run_on_main(lambda: prepare(recipe))
    device, settings = choose_device(recipe.resources.device, process_group), recipe.training
    train, valid = _batches(recipe, corpora)
    torch.manual_seed(settings.seed)
    config = recipe.checkpoint_config()
    model = config.build_network().to(device)
    objective = BitsPerDimension(model, recipe.objective.variational, train)
    trainer = Trainer(model, objective, within_reach(settings, device, process_group), process_group)
    learner = ModelLearner(
        trainer,
        Schedule(settings, _NOAM_WIDTH),
        MicroBatchLoader(train, settings.accumulation, settings.seed, process_group, device),
        ImageValidator(model, valid, recipe.validation.temperature, process_group, Heartbeat(report)),
        Monitor(report, plan.folder / ARTIFACTS if process_group.is_main else None, unit="images"),
        average_best=bool(recipe.checkpoints.average_best),
    )
    saver = Saver(
        checkpoint_manager,
        process_group,
        lambda folder, metadata: new_checkpoint(folder, recipe, None, NO_LANGUAGES, metadata, config=config),
    )
    progress = saver.restore(learner, resume_from) if resume_from else ModelProgress()
    return run_loop(
        learner, saver, progress, report, {"train_images": len(train.members), "valid_images": len(valid.members)}
    )


def _batches(recipe: ImageRecipe, corpora: dict[str, Corpus]) -> tuple[ImageBatches, ImageBatches]:
    data, settings = recipe.data, recipe.training

    def whole(name: str) -> ImageBatches:
        return ImageBatches.of(corpora[name], name, resolved_value(data.labels), settings.batch_images)

    train = whole(data.train)
    train, valid = (
        (train, whole(data.valid)) if data.valid else train.split(resolved_value(data.held_out_images), settings.seed)
    )
    return replace(train, seed=settings.seed, flip=data.flip), valid
