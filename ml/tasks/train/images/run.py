"""The `train` job for images, from its recipe to the training loop, with its automatic choices."""

import math
from collections.abc import Mapping
from dataclasses import replace

import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat, Report
from tolmach.ml.core.language_pair import NO_LANGUAGES
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.images.batches import ImageBatches
from tolmach.ml.families.images.objective import BitsPerDimension
from tolmach.ml.families.images.validator import ImageValidator
from tolmach.ml.families.settings import REFERENCE_WIDTH
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.tasks.train.defaults import resolve_budget, resolve_optimization, resolve_validation_interval
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.tasks.train.run import train_to_result, with_shared_precision
from tolmach.ml.training.checkpoints.checkpoint import new_checkpoint
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.devices import best_precision, choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.micro_batches import MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.optimization.settings import Muon
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer


def train_images(recipe: ImageRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> TrainResult | None:
    """Train a model of images, or resume that. Return the job's result, or None if it was asked to stop first."""
    checkpoint_manager = CheckpointManager(plan.folder, recipe.checkpoints, report)
    corpora = {name: Corpus(folder) for name, folder in plan.corpora.items()}
    device = choose_device(recipe.resources.device, process_group)

    def prepare() -> tuple[ImageRecipe, str | None]:
        validated = recipe.validated({name: corpus.manifest for name, corpus in corpora.items()})
        num_images = len(corpora[validated.data.train]) - (validated.data.held_out_images or 0)
        resolved = _resolve(validated, num_images, device)
        plan.report_resolved_recipe(resolved, report)
        return resolved, checkpoint_manager.reopen(plan.earlier)

    recipe, resume_from = process_group.run_on_main(prepare)
    # The main process may have resolved `auto` otherwise than this machine would.
    device = choose_device(recipe.resources.device, process_group)
    training, config = recipe.training, recipe.checkpoint_config()
    train, valid = _make_batches(recipe, corpora)

    torch.manual_seed(training.seed)
    network = config.build_network().to(device)
    objective = BitsPerDimension(network, recipe.objective.variational, train)
    learner = ModelLearner(
        Trainer(network, objective, with_shared_precision(training, device, process_group), process_group),
        Schedule(training, REFERENCE_WIDTH),
        MicroBatchLoader(train, training.accumulation, training.seed, process_group, device),
        ImageValidator(network, valid, recipe.validation.temperature, process_group, Heartbeat(report)),
        Monitor(report, plan.folder / ARTIFACTS if process_group.is_main else None, unit="images"),
        average_best=bool(recipe.checkpoints.average_best),
    )
    saver = Saver(
        checkpoint_manager,
        process_group,
        lambda folder, metadata: new_checkpoint(folder, recipe, None, NO_LANGUAGES, metadata, config=config),
    )
    progress = saver.restore(learner, resume_from) if resume_from else ModelProgress()
    counts = {"train_images": len(train.members), "valid_images": len(valid.members)}
    return train_to_result(learner, saver, progress, report, counts)


def _resolve(recipe: ImageRecipe, num_images: int, device: torch.device) -> ImageRecipe:
    """Return the recipe with every automatic choice made, for so many training images. A resolved one is unchanged."""
    training = with_defaults(recipe.training, optimizer=Muon(), selection_metric="bits_per_dim")
    # These networks have no one width, so they take the learning rate of the usual Transformer.
    training = resolve_optimization(training, REFERENCE_WIDTH, rate_share=1, default_warmup=100)
    if training.precision == "auto":
        precision = "fp32" if recipe.family.needs_float32 else best_precision(device, False)
        training = training.model_copy(update={"precision": precision})
    update_images = training.batch_images * training.accumulation * recipe.resources.world_size
    epoch_updates = math.ceil(num_images / update_images)
    training = resolve_budget(training, epoch_updates)
    training = resolve_validation_interval(training, epoch_updates)

    resources = recipe.resources
    if resources.device == "auto":
        resources = resources.model_copy(update={"device": "cuda" if device.type == "cuda" else "cpu"})
    checkpoints = with_defaults(recipe.checkpoints, average_best=False)
    return recipe.model_copy(update={"training": training, "checkpoints": checkpoints, "resources": resources})


def _make_batches(recipe: ImageRecipe, corpora: Mapping[str, Corpus]) -> tuple[ImageBatches, ImageBatches]:
    """Return the training batches, which are shuffled, and the validation batches."""
    data, training = recipe.data, recipe.training
    labels = resolved_value(data.labels)
    train = ImageBatches.of(corpora[data.train], data.train, labels, training.batch_images)
    if data.valid:
        valid = ImageBatches.of(corpora[data.valid], data.valid, labels, training.batch_images)
    else:
        train, valid = train.split(resolved_value(data.held_out_images), training.seed)
    return replace(train, seed=training.seed, flip=data.flip), valid
