"""The `train` job of the families `wolf` and `pixelcnn`."""

from dataclasses import replace
from typing import Any

import torch

from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.corpora.stored import IMAGES, Corpus
from tolmach.ml.devices import best_precision, choose_device
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Pulse, Report
from tolmach.ml.images.batches import ImageBatches
from tolmach.ml.images.building import build_image_model
from tolmach.ml.images.objective import BitsPerDimension
from tolmach.ml.images.validator import ImageValidator
from tolmach.ml.jobs.looping import run_loop, within_reach
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.image_defaults import resolve
from tolmach.ml.recipes.images import ImageRecipe
from tolmach.ml.training.loop import Loop
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.saving import Saver
from tolmach.ml.training.schedule import Schedule
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.windows import Windows

_NOAM_WIDTH = 256  # these models have no one width for that schedule


def train_images(recipe: ImageRecipe, plan: Plan, report: Report, team: Team) -> dict[str, Any] | None:
    shelf, corpora = Shelf(plan.folder, recipe.checkpoints, report), {n: Corpus(f) for n, f in plan.corpora.items()}
    device = choose_device(recipe.resources.device, team)

    def prepare(given: ImageRecipe) -> tuple[ImageRecipe, str | None]:
        given = given.fitted({name: corpus.manifest for name, corpus in corpora.items()})
        images = len(corpora[given.data.train]) - (given.data.held_out_images or 0)
        given = resolve(given, images, "cuda" if device.type == "cuda" else "cpu", best_precision(device, False))
        plan.announce(given, report)
        return given, shelf.reopen(plan.earlier)

    recipe, resume_from = team.from_leader(lambda: prepare(recipe))
    device, settings = choose_device(recipe.resources.device, team), recipe.training
    train, valid = _batches(recipe, corpora)
    torch.manual_seed(settings.seed)
    model = build_image_model(recipe).to(device)
    objective = BitsPerDimension(model, recipe.objective.variational, train)
    trainer = Trainer(model, objective, within_reach(settings, device, team), team)
    loop = Loop(
        trainer,
        Schedule(settings, _NOAM_WIDTH),
        Windows(train, settings.accumulation, settings.seed, team, device),
        ImageValidator(model, valid, recipe.validation.temperature, team, Pulse(report)),
        Saver(trainer, shelf, recipe, None, IMAGES),
        Monitor(report, plan.folder / ARTIFACTS if team.leads else None, unit="images"),
    )
    progress = loop.saver.restore(resume_from) if resume_from else Progress()
    return run_loop(loop, progress, report, {"train_images": len(train.members), "valid_images": len(valid.members)})


def _batches(recipe: ImageRecipe, corpora: dict[str, Corpus]) -> tuple[ImageBatches, ImageBatches]:
    data, settings = recipe.data, recipe.training

    def whole(name: str) -> ImageBatches:
        return ImageBatches.of(corpora[name], name, resolved(data.labels), settings.batch_images)

    train = whole(data.train)
    train, valid = (
        (train, whole(data.valid)) if data.valid else train.split(resolved(data.held_out_images), settings.seed)
    )
    return replace(train, seed=settings.seed, flip=data.flip), valid
