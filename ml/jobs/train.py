"""The `train` and `tune` jobs: a translation model or a language model, from corpora."""

import math
from collections.abc import Callable
from typing import Any

import torch

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.checkpoints.weights import load_model
from tolmach.ml.core.language_tags import closest
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.devices import choose_device
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Pulse, Report
from tolmach.ml.flowseq.network import FlowSeq
from tolmach.ml.flowseq.validator import BoundValidator
from tolmach.ml.jobs.hardening import harden
from tolmach.ml.jobs.looping import run_loop, within_reach
from tolmach.ml.jobs.objectives import make_bound, make_objective
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.jobs.preparing import ENCODED, Prepared, prepare
from tolmach.ml.models.building import build_network
from tolmach.ml.models.network import TextNetwork, autoregressive
from tolmach.ml.objectives.objective import Objective
from tolmach.ml.pretrained.characters import add_embeddings
from tolmach.ml.pretrained.network import PretrainedNetwork
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.recipe import TrainingRecipe, TuneRecipe
from tolmach.ml.scoring.metrics import choose_tokenizer
from tolmach.ml.serving.pytorch_engine import PyTorchEngine
from tolmach.ml.serving.translator import Translator
from tolmach.ml.text.symbols import LANGUAGES
from tolmach.ml.training import tuning
from tolmach.ml.training.augmenting import augmentation
from tolmach.ml.training.batches import PairBatch, PairBatches
from tolmach.ml.training.data import EncodedSplit
from tolmach.ml.training.loop import Loop
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.pair_validator import NUM_SAMPLES, PairValidator
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.saving import Saver
from tolmach.ml.training.schedule import Schedule
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation import MeanValidator, TwoDomainValidator, Validator
from tolmach.ml.training.windows import Windows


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
    if (result := run_loop(loop, progress, report, prepared.facts)) is None:
        return None
    if isinstance(recipe, TuneRecipe):
        result["base"] = _against_base(recipe, prepared, progress, result["best"])
        result["hardened"] = recipe.harden is not None
    return result | {"cleaning": prepared.cleaning}


def _against_base(recipe: TuneRecipe, prepared: Prepared, progress: Progress, best: dict[str, Any]) -> dict[str, Any]:
    """Return what a tuning has gained on its own data, and what it has kept of its base's."""
    base_valid = [own for own in prepared.valid if own.of_base]
    domain = {
        "corpora": list(dict.fromkeys(own.name for own in base_valid)),
        "pairs": sum(len(own.examples) for own in base_valid),
        "before": progress.baseline_base_domain,
        "after": best["base_domain"],
    }
    return {
        "model": recipe.base,
        "score": progress.baseline_score,
        "won": best["step"] == 0,
        "replayed": prepared.replayed,
        "interpolation": recipe.tuning.interpolation,
        "domain": domain if all(domain.values()) else None,
    }


def _model(prepared: Prepared, plan: Plan) -> TextNetwork:
    recipe = prepared.recipe
    torch.manual_seed(recipe.training.seed)
    model = build_network(recipe, prepared.tokenizer, recipe.training.activation_checkpointing)
    if prepared.language_tokens is not None:
        model.output.allowed = torch.tensor(prepared.language_tokens)
    if isinstance(recipe, TuneRecipe):
        base = load_model(checkpoint := Checkpoint(plan.checkpoints[recipe.base]))
        if isinstance(base, PretrainedNetwork):
            add_embeddings(base, checkpoint.tokenizer(), prepared.tokenizer)
        tuning.take_weights(model, base, recipe.tuning.reinitialize)
        if (known := base.output.allowed) is not None:  # its languages come first
            resolved(model.output.allowed)[: len(known)] |= known
        elif several := recipe.multilingual:  # nothing says which tokens of its one language the base has learned
            written = closest(checkpoint.manifest.languages.target, (target for _, target in prepared.scope.pairs))
            for own in prepared.scope.directions:
                if own.target in written:
                    resolved(model.output.allowed)[LANGUAGES.index(several.token(own))] = True
        if recipe.tuning.lora and isinstance(model, PretrainedNetwork):
            model.add_lora(recipe.tuning.lora)
        tuning.freeze(model, recipe.tuning.freeze)
    return model


def _loop(
    prepared: Prepared, plan: Plan, model: TextNetwork, shelf: Shelf, report: Report, team: Team
) -> Loop[PairBatch]:
    recipe, tokenizer, settings = prepared.recipe, prepared.tokenizer, prepared.recipe.training
    data = EncodedSplit.open(shelf.folder / ENCODED, prepared.part_sizes, prepared.valid)
    augment = augmentation(settings, tokenizer, data.train)
    batches = PairBatches(data.train, settings, settings.seed, settings.shuffle, prepared.mix, augment)
    translator = Translator(PyTorchEngine(model, tokenizer), tokenizer, resolved(recipe.decoding.max_length_ratio))
    kind: Callable[..., PairValidator] = BoundValidator if isinstance(model, FlowSeq) else PairValidator
    num_samples = math.ceil(NUM_SAMPLES / sum(not own.of_base for own in prepared.valid))
    validators: dict[str, PairValidator] = {}
    base_validators: dict[str, PairValidator] = {}
    for own, corpus in data.valid:
        (base_validators if own.of_base else validators)[_label(own.direction)] = kind(
            model,
            translator,
            own.examples,
            PairBatches(corpus, recipe.validation, settings.seed),
            recipe,
            choose_tokenizer(own.direction.target, recipe.validation.bleu_tokenizer),
            team,
            Pulse(report),
            num_samples=num_samples,
        )
    clean, *_ = validators.values()
    validator: Validator = MeanValidator(validators, shown=list(validators)) if recipe.multilingual else clean
    objective: Objective[PairBatch]
    if isinstance(model, FlowSeq):
        objective = make_bound(recipe, model, data.train)
    else:
        objective = plain = make_objective(prepared, plan, autoregressive(model), translator, data.train)
        if isinstance(recipe, TuneRecipe) and recipe.harden:
            objective, validator = harden(recipe.harden, prepared, plan, plain, clean)
    if base_validators:
        validator = TwoDomainValidator(validator, MeanValidator(base_validators, shown=[]))
    interpolation = resolved(recipe.tuning.interpolation) if isinstance(recipe, TuneRecipe) else 0
    device = next(model.parameters()).device
    trainer = Trainer(model, objective, within_reach(settings, device, team), team, interpolation)
    return Loop(
        trainer,
        Schedule(settings, prepared.width),
        Windows(batches, settings.accumulation, settings.seed, team, trainer.device),
        validator,
        Saver(trainer, shelf, recipe, tokenizer, prepared.scope.languages, prepared.shortlist, prepared.case_tables),
        Monitor(report, shelf.folder / ARTIFACTS if team.leads else None),
    )


def _label(direction: Languages) -> str:
    """In the names of its curves."""
    return direction.target if direction.same_as(direction.reversed()) else f"{direction.source}-{direction.target}"
