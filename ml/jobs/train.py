"""The `train` and `tune` jobs: a translation model from parallel corpora."""

import logging
from typing import Any

import torch

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.checkpoints.weights import load_model
from tolmach.ml.devices import choose_device
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Pulse, Report, Started
from tolmach.ml.jobs.hardening import harden
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.jobs.preparing import ENCODED, Prepared, prepare
from tolmach.ml.jobs.stopping import stop_requests
from tolmach.ml.models.building import build_network
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.models.products import cpu_has_bfloat16
from tolmach.ml.objectives.cross_entropy import CrossEntropy
from tolmach.ml.pretrained.network import PretrainedNetwork
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.recipe import TrainingRecipe, TuneRecipe
from tolmach.ml.recipes.training import TrainingSettings
from tolmach.ml.serving.pytorch_engine import PyTorchEngine
from tolmach.ml.serving.translator import Translator
from tolmach.ml.training import tuning
from tolmach.ml.training.allocator import keep_freed_memory
from tolmach.ml.training.batches import PairBatch, PairBatches
from tolmach.ml.training.clock import Clock
from tolmach.ml.training.data import EncodedSplit
from tolmach.ml.training.loop import Loop
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.placeholders import PlaceholderLessons
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.saving import Saver
from tolmach.ml.training.schedule import Schedule
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation import TranslationValidator
from tolmach.ml.training.windows import Windows

log = logging.getLogger(__name__)


def train(recipe: TrainingRecipe, plan: Plan, report: Report, team: Team) -> dict[str, Any] | None:
    device = choose_device(recipe.resources.device, team)
    shelf = Shelf(plan.folder, recipe.checkpoints, report)
    prepared = team.from_leader(lambda: prepare(recipe, plan, report, shelf, device))
    # The leader may have resolved `auto` otherwise than this machine would.
    recipe, device = prepared.recipe, choose_device(prepared.recipe.resources.device, team)
    loop = _loop(prepared, plan, _model(prepared, plan).to(device), shelf, report, team)
    if prepared.resume_from:
        progress = loop.saver.restore(prepared.resume_from)
    elif isinstance(recipe, TuneRecipe):
        progress = tuning.first_progress(loop.trainer, Checkpoint(plan.checkpoints[recipe.base]), recipe.tuning)
    else:
        progress = Progress()
    facts: dict[str, Any] = {"parameters": sum(p.numel() for p in loop.trainer.model.parameters()), **prepared.facts}
    log.info("Training on %d x %s from update %d: %s", team.size, device.type, progress.step, facts)
    report(Started(step=progress.step, fraction=progress.fraction))

    keep_freed_memory()
    loop.try_largest_batches()
    with stop_requests() as stop:
        if not loop.run(progress, Clock(team, stop, progress.seconds)):
            return None
    best = team.from_leader(shelf.best)
    if isinstance(recipe, TuneRecipe):
        facts["base"] = {"model": recipe.base, "score": progress.baseline_score, "won": best.step == 0}
        facts["hardened"] = recipe.harden is not None
    return {
        "best": best.model_dump(),
        "stop_reason": progress.stop_reason,
        "updates": progress.step,
        "skipped_updates": progress.skips,
        "epochs": progress.epochs,
        "minutes": progress.seconds / 60,
        "cleaning": prepared.cleaning,
        **facts,
    }


def _model(prepared: Prepared, plan: Plan) -> TranslationNetwork:
    recipe = prepared.recipe
    torch.manual_seed(recipe.training.seed)
    model = build_network(recipe.model, prepared.tokenizer, recipe.training.activation_checkpointing)
    if isinstance(recipe, TuneRecipe):
        tuning.take_weights(model, load_model(Checkpoint(plan.checkpoints[recipe.base])), recipe.tuning.reinitialize)
        if recipe.tuning.lora and isinstance(model, PretrainedNetwork):
            model.add_lora(recipe.tuning.lora)
        tuning.freeze(model, recipe.tuning.freeze)
    return model


def within_reach(settings: TrainingSettings, device: torch.device, team: Team) -> TrainingSettings:
    """A job may span or change machines, and all its processes must compute in one type."""
    if settings.precision == "bf16" and device.type == "cpu" and not all(team.gather(cpu_has_bfloat16())):
        log.warning("A CPU of this job has no bfloat16 instructions, so the products are in float32.")
        return settings.model_copy(update={"precision": "fp32"})
    return settings


def _loop(
    prepared: Prepared, plan: Plan, model: TranslationNetwork, shelf: Shelf, report: Report, team: Team
) -> Loop[PairBatch]:
    recipe, tokenizer, settings = prepared.recipe, prepared.tokenizer, prepared.recipe.training
    data = EncodedSplit.open(shelf.folder / ENCODED, prepared.part_sizes, prepared.valid_examples)
    rate = settings.placeholder_rate if tokenizer.carrier_ids else 0
    lessons = PlaceholderLessons.learn(data.train, tokenizer, rate) if rate else None
    batches = PairBatches(data.train, settings, settings.seed, settings.shuffle, prepared.mix, lessons)
    engine = PyTorchEngine(model, tokenizer)
    translator = Translator(engine, tokenizer, resolved(recipe.decoding.max_length_ratio))
    valid_batches = PairBatches(data.valid, recipe.validation, settings.seed)
    plain = CrossEntropy(model, settings.label_smoothing, settings.normalization == "sentence_means")
    clean = TranslationValidator(model, translator, data.valid_examples, valid_batches, recipe, team, Pulse(report))
    hardening = recipe.harden if isinstance(recipe, TuneRecipe) else None
    objective, validator = harden(hardening, prepared, plan, plain, clean) if hardening else (plain, clean)
    trainer = Trainer(model, objective, within_reach(settings, next(model.parameters()).device, team), team)
    return Loop(
        trainer,
        Schedule(settings, prepared.width),
        Windows(batches, settings.accumulation, settings.seed, team, trainer.device),
        validator,
        Saver(trainer, shelf, recipe, tokenizer, prepared.languages, prepared.shortlist),
        Monitor(report, shelf.folder / ARTIFACTS if team.leads else None),
    )
