"""The `train` and `tune` jobs: a translation model or a language model, from corpora."""

import logging
import math
from typing import Any

import torch

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.checkpoints.weights import load_model
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.devices import choose_device
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Pulse, Report, Started
from tolmach.ml.jobs.hardening import harden
from tolmach.ml.jobs.objectives import make_objective
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.jobs.preparing import ENCODED, Prepared, prepare
from tolmach.ml.jobs.stopping import stop_requests
from tolmach.ml.models.building import build_network
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.models.products import cpu_has_bfloat16
from tolmach.ml.objectives.objective import Objective
from tolmach.ml.pretrained.network import PretrainedNetwork
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.recipe import TrainingRecipe, TuneRecipe
from tolmach.ml.recipes.training import TrainingSettings
from tolmach.ml.scoring.metrics import choose_tokenizer
from tolmach.ml.serving.pytorch_engine import PyTorchEngine
from tolmach.ml.serving.translator import Translator
from tolmach.ml.text.symbols import LANGUAGES
from tolmach.ml.training import tuning
from tolmach.ml.training.allocator import keep_freed_memory
from tolmach.ml.training.augmenting import augmentation
from tolmach.ml.training.batches import PairBatch, PairBatches
from tolmach.ml.training.clock import Clock
from tolmach.ml.training.data import EncodedSplit
from tolmach.ml.training.loop import Loop
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.saving import Saver
from tolmach.ml.training.schedule import Schedule
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation import MeanValidator, Validator
from tolmach.ml.training.validator import NUM_SAMPLES, PairValidator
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
    model = build_network(recipe, prepared.tokenizer, recipe.training.activation_checkpointing)
    if prepared.language_tokens is not None:
        model.output.allowed = torch.tensor(prepared.language_tokens)
    if isinstance(recipe, TuneRecipe):
        base = load_model(checkpoint := Checkpoint(plan.checkpoints[recipe.base]))
        tuning.take_weights(model, base, recipe.tuning.reinitialize)
        if (known := base.output.allowed) is not None:  # its languages come first
            resolved(model.output.allowed)[: len(known)] |= known
        elif several := recipe.multilingual:  # nothing says which tokens of its one language the base has learned
            for own in prepared.scope.directions:
                if own.target.lower() == checkpoint.manifest.languages.target.lower():
                    resolved(model.output.allowed)[LANGUAGES.index(several.token(own))] = True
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
    data = EncodedSplit.open(shelf.folder / ENCODED, prepared.part_sizes, prepared.valid)
    augment = augmentation(settings, tokenizer, data.train)
    batches = PairBatches(data.train, settings, settings.seed, settings.shuffle, prepared.mix, augment)
    translator = Translator(PyTorchEngine(model, tokenizer), tokenizer, resolved(recipe.decoding.max_length_ratio))
    validators = {
        _label(own.direction): PairValidator(
            model,
            translator,
            own.examples,
            PairBatches(corpus, recipe.validation, settings.seed),
            recipe,
            choose_tokenizer(own.direction.target, recipe.validation.bleu_tokenizer),
            team,
            Pulse(report),
            num_samples=math.ceil(NUM_SAMPLES / len(data.valid)),
        )
        for own, corpus in data.valid
    }
    plain, (clean, *_) = make_objective(prepared, plan, model, translator, data.train), validators.values()
    objective: Objective[PairBatch] = plain
    validator: Validator = MeanValidator(validators, shown=list(validators)) if recipe.multilingual else clean
    if isinstance(recipe, TuneRecipe) and recipe.harden:
        objective, validator = harden(recipe.harden, prepared, plan, plain, clean)
    trainer = Trainer(model, objective, within_reach(settings, next(model.parameters()).device, team), team)
    return Loop(
        trainer,
        Schedule(settings, prepared.width),
        Windows(batches, settings.accumulation, settings.seed, team, trainer.device),
        validator,
        Saver(trainer, shelf, recipe, tokenizer, prepared.scope.languages, prepared.shortlist),
        Monitor(report, shelf.folder / ARTIFACTS if team.leads else None),
    )


def _label(direction: Languages) -> str:
    """In the names of its curves."""
    return direction.target if direction.same_as(direction.reversed()) else f"{direction.source}-{direction.target}"
