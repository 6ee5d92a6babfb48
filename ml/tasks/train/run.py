"""The `train` and `tune` jobs: a translation model or a language model, from corpora."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat, Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closest
from tolmach.ml.data.batches.augmentation import augmentation
from tolmach.ml.data.batches.encoded import EncodedSplit
from tolmach.ml.data.batches.pairs import PairBatch, PairBatches
from tolmach.ml.data.languages.case_tables import save_case_tables
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.families.building import build_network
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.flowseq.validator import BoundValidator
from tolmach.ml.families.huggingface.characters import add_embeddings
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.inference.pytorch_engine import PyTorchEngine
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.nn.network import TextNetwork, autoregressive
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.tasks.train.looping import run_loop, within_reach
from tolmach.ml.tasks.train.objectives import make_bound, make_objective
from tolmach.ml.tasks.train.preparation import ENCODED, Prepared, prepare
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TuneRecipe
from tolmach.ml.tasks.tune import initialization
from tolmach.ml.tasks.tune.hardening import harden
from tolmach.ml.training.checkpoints.checkpoint import (
    CASE_TABLES,
    SHORTLIST,
    Checkpoint,
    CheckpointMetadata,
    new_checkpoint,
)
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.checkpoints.weights import load_model
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.micro_batches import MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.objectives.objective import Objective
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.pairs import NUM_SAMPLES, PairValidator
from tolmach.ml.training.validation.validator import MeanValidator, TwoDomainValidator, Validator


def train(recipe: TrainingRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> dict[str, Any] | None:
    device = choose_device(recipe.resources.device, process_group)
    checkpoint_manager = CheckpointManager(plan.folder, recipe.checkpoints, report)
    prepared = process_group.run_on_main(lambda: prepare(recipe, plan, report, checkpoint_manager, device))
    # The leader may have resolved `auto` otherwise than this machine would.
    recipe, device = prepared.recipe, choose_device(prepared.recipe.resources.device, process_group)
    learner = _learner(prepared, plan, _model(prepared, plan).to(device), checkpoint_manager, report, process_group)
    saver = Saver(checkpoint_manager, process_group, partial(_create_checkpoint, prepared))
    if prepared.resume_from:
        progress = saver.restore(learner, prepared.resume_from)
    elif isinstance(recipe, TuneRecipe):
        progress = initialization.first_progress(
            learner.trainer, Checkpoint(plan.checkpoints[recipe.base]), recipe.tuning
        )
    else:
        progress = ModelProgress()
    if (result := run_loop(learner, saver, progress, report, prepared.facts)) is None:
        return None
    if isinstance(recipe, TuneRecipe):
        result["base"] = _against_base(recipe, prepared, progress, result["best"])
        result["hardened"] = recipe.harden is not None
    return result | {"cleaning": prepared.cleaning}


def _against_base(
    recipe: TuneRecipe, prepared: Prepared, progress: ModelProgress, best: dict[str, Any]
) -> dict[str, Any]:
    """Return what a tuning has gained on its own data, and what it has kept of its base's."""
    base_valid = [own for own in prepared.valid if own.is_base_domain]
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
        initialization.take_weights(model, base, recipe.tuning.reinitialize)
        if (known := base.output.allowed) is not None:  # its languages come first
            resolved_value(model.output.allowed)[: len(known)] |= known
        elif several := recipe.multilingual:  # nothing says which tokens of its one language the base has learned
            written = closest(checkpoint.manifest.languages.target, (target for _, target in prepared.scope.pairs))
            for own in prepared.scope.directions:
                if own.target in written:
                    resolved_value(model.output.allowed)[LANGUAGES.index(several.token(own))] = True
        if recipe.tuning.lora and isinstance(model, PretrainedNetwork):
            model.add_lora(recipe.tuning.lora)
        initialization.freeze(model, recipe.tuning.freeze)
    return model


@contextmanager
def _create_checkpoint(prepared: Prepared, folder: Path, metadata: CheckpointMetadata) -> Iterator[Path]:
    """Begin a checkpoint with the files that all checkpoints of the run share."""
    with new_checkpoint(folder, prepared.recipe, prepared.tokenizer, prepared.scope.languages, metadata) as draft:
        yield draft
        if prepared.shortlist:
            prepared.shortlist.save(draft / SHORTLIST)
        if prepared.case_tables:
            save_case_tables(prepared.case_tables, draft / CASE_TABLES)


def _learner(
    prepared: Prepared,
    plan: Plan,
    model: TextNetwork,
    checkpoint_manager: CheckpointManager,
    report: Report,
    process_group: ProcessGroup,
) -> ModelLearner[PairBatch]:
    recipe, tokenizer, settings = prepared.recipe, prepared.tokenizer, prepared.recipe.training
    data = EncodedSplit.open(checkpoint_manager.folder / ENCODED, prepared.dataset_sizes, prepared.valid)
    augment = augmentation(
        data.train,
        tokenizer,
        placeholder_rate=settings.placeholder_rate,
        bpe_dropout=settings.bpe_dropout,
        max_length=settings.max_length,
    )
    batches = PairBatches(data.train, settings, settings.seed, settings.shuffle, prepared.mix, augment)
    translator = Translator(
        PyTorchEngine(model, tokenizer), tokenizer, resolved_value(recipe.decoding.max_length_ratio)
    )
    kind: Callable[..., PairValidator] = PairValidator
    if isinstance(model, FlowSeq):
        autoencoder_updates = resolved_value(resolved_value(recipe.objective.variational).autoencoder_updates)
        kind = partial(BoundValidator, autoencoder_updates=autoencoder_updates)
    num_samples = math.ceil(NUM_SAMPLES / sum(not own.is_base_domain for own in prepared.valid))
    validators: dict[str, PairValidator] = {}
    base_validators: dict[str, PairValidator] = {}
    for own, corpus in data.valid:
        (base_validators if own.is_base_domain else validators)[_label(own.direction)] = kind(
            model,
            translator,
            own.examples,
            PairBatches(corpus, recipe.validation, settings.seed),
            recipe.validation,
            settings,
            recipe.model.translates,
            choose_bleu_tokenizer(own.direction.target, recipe.validation.bleu_tokenizer),
            process_group,
            Heartbeat(report),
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
    interpolation = resolved_value(recipe.tuning.interpolation) if isinstance(recipe, TuneRecipe) else 0
    device = next(model.parameters()).device
    trainer = Trainer(model, objective, within_reach(settings, device, process_group), process_group, interpolation)
    return ModelLearner(
        trainer,
        Schedule(settings, prepared.width),
        MicroBatchLoader(batches, settings.accumulation, settings.seed, process_group, trainer.device),
        validator,
        Monitor(report, checkpoint_manager.folder / ARTIFACTS if process_group.is_main else None),
        average_best=bool(recipe.checkpoints.average_best),
    )


def _label(direction: LanguagePair) -> str:
    """In the names of its curves."""
    return direction.target if direction.same_as(direction.reversed()) else f"{direction.source}-{direction.target}"
