"""The `train` job for text, from its recipe to the training loop.

`TextTraining.run` is the summary, and its steps follow in the order in which they happen. The `tune` job takes the same
steps, and overrides the hooks at the end of the class.
"""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic

import torch
from torch import Tensor

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat, Report, Started
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.augmentation import augmentation
from tolmach.ml.data.batches.encoded import TRAIN, EncodedCorpus, EncodedSplit
from tolmach.ml.data.batches.hints import EncodedHints
from tolmach.ml.data.batches.pairs import PairBatch, PairBatches
from tolmach.ml.data.batches.split import DataSplit
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.pytorch_engine import PyTorchEngine
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.nn.network import AutoregressiveNetwork, TextNetwork, autoregressive
from tolmach.ml.nn.products import cpu_has_bfloat16
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.tasks.task import ResultT
from tolmach.ml.tasks.train.checks import ValidatedRecipe, validate_recipe
from tolmach.ml.tasks.train.conflicts import check_conflicts
from tolmach.ml.tasks.train.defaults import RunFacts, RunSettingsT, model_width, resolve_training
from tolmach.ml.tasks.train.hints import open_hints
from tolmach.ml.tasks.train.preparation import (
    ENCODED,
    PreparedRun,
    ReplayData,
    count_tokens_and_pairs,
    encode_data,
    gather_facts,
    learn_language_masks,
    learn_shortlist,
    learn_truecasing,
    make_tokenizer,
    split_corpora,
)
from tolmach.ml.tasks.train.recipe import RecipeT, TrainRecipe
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.training.checkpoints.checkpoint import CheckpointMetadata, new_checkpoint
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.devices import choose_device, keep_freed_memory
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.loop import run_training
from tolmach.ml.training.micro_batches import MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.objectives.distillation import Distillation, OnlineDistillation
from tolmach.ml.training.objectives.language import LanguageLoss
from tolmach.ml.training.objectives.likelihood import Likelihood, Smoothing
from tolmach.ml.training.objectives.objective import Objective
from tolmach.ml.training.objectives.risk import Risk
from tolmach.ml.training.objectives.settings import FenchelYoung
from tolmach.ml.training.objectives.terms import LossTerm, WeightedSum
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.pairs import NUM_SAMPLES, PairValidator
from tolmach.ml.training.validation.validator import MeanValidator, TwoDomainValidator, Validator

log = logging.getLogger(__name__)


class TextTraining(ABC, Generic[RecipeT, ResultT]):
    """One process's part in a job that trains a model of text."""

    def __init__(self, plan: Plan, report: Report, process_group: ProcessGroup) -> None:
        self.plan = plan
        self.report = report
        self.process_group = process_group

    def run(self, recipe: RecipeT) -> ResultT | None:
        """Prepare the data, and train or resume. Return the job's result, or None if it was asked to stop first."""
        checkpoint_manager = CheckpointManager(self.plan.folder, recipe.checkpoints, self.report)
        device = choose_device(recipe.resources.device, self.process_group)
        prepared = self.process_group.run_on_main(lambda: self._prepare(recipe, checkpoint_manager, device))

        # Follow the main process's choice for `device: auto`, which may differ from this machine's.
        device = choose_device(prepared.recipe.resources.device, self.process_group)
        network = self._build_network(prepared).to(device)
        learner = self._build_learner(prepared, network)
        saver = self._build_saver(prepared, checkpoint_manager)
        if prepared.resume_from:
            progress = saver.restore(learner, prepared.resume_from)
        else:
            progress = self.initial_progress(prepared, learner.trainer)

        result = train_to_result(learner, saver, progress, self.report, prepared.counts)
        if result is None:
            return None
        result.cleaning = prepared.cleaning
        if prepared.hinted_pairs:
            result.hinted_pairs = prepared.hinted_pairs
        return self.complete_result(prepared, progress, result)

    def _prepare(
        self, recipe: RecipeT, checkpoint_manager: CheckpointManager, device: torch.device
    ) -> PreparedRun[RecipeT]:
        """Check the recipe, encode its data and make its automatic choices. Only the main process does this."""
        plan = self.plan
        manifests = {name: Corpus(plan.corpora[name]).manifest for name in recipe.named_corpora().values()}
        models = {name: ModelCheckpoint(plan.checkpoints[name]) for name in recipe.named_models().values()}
        validated = validate_recipe(recipe, manifests, models)
        # Chosen before the long work on the data, because it fails if the tokenizer's dictionary is not installed.
        bleu_tokenizer = choose_bleu_tokenizer(validated.signature.languages.target, recipe.validation.bleu_tokenizer)

        split, tags = split_corpora(validated, plan, Heartbeat(self.report))
        resume_from = checkpoint_manager.reopen(plan.earlier)
        resumed = ModelCheckpoint(plan.folder / resume_from) if resume_from else None
        tokenizer = resumed.tokenizer() if resumed else make_tokenizer(validated, split)
        recipe, replay = self.read_replay(validated, tags, split, resumed)
        data = encode_data(recipe, split, replay, tokenizer, plan.folder, Heartbeat(self.report))

        facts = gather_facts(validated, data, tags, bleu_tokenizer, device)
        recipe = self.resolve(recipe, facts)
        check_conflicts(recipe)  # again, because a setting may conflict with an automatic choice
        plan.report_resolved_recipe(recipe, self.report)

        base_hints = validated.base.config.hints if validated.base else []
        return PreparedRun(
            recipe=recipe,
            signature=validated.signature,
            width=model_width(recipe, facts),
            resume_from=resume_from,
            tokenizer=tokenizer,
            shortlist=learn_shortlist(recipe, data, validated.base),
            case_tables=learn_truecasing(recipe, split, validated.base),
            language_masks=learn_language_masks(recipe, data),
            base_hints=[hint for hint in base_hints if hint in data.hinted_pairs],
            dataset_sizes=data.encoded.dataset_sizes,
            mixture=data.mixture,
            valid=[validation_set for validation_set, _ in data.encoded.valid],
            counts=count_tokens_and_pairs(data),
            cleaning=data.cleaning,
            replayed=data.replayed,
            hinted_pairs=data.hinted_pairs,
        )

    def _build_network(self, prepared: PreparedRun[RecipeT]) -> TextNetwork:
        """Return the network as it is before the first update, on the CPU."""
        training = prepared.recipe.training
        torch.manual_seed(training.seed)
        config = prepared.recipe.checkpoint_config()
        network = config.build_network(prepared.tokenizer, training.activation_checkpointing)
        if prepared.language_masks is not None:
            network.output.allowed = torch.tensor(prepared.language_masks)
        self.initialize(prepared, network)
        return network

    def _build_learner(self, prepared: PreparedRun[RecipeT], network: TextNetwork) -> ModelLearner[PairBatch]:
        """Return what the training loop drives: the trainer with its batches, schedule and validator."""
        recipe, tokenizer = prepared.recipe, prepared.tokenizer
        training = recipe.training
        data = EncodedSplit.open(self.plan.folder / ENCODED, prepared.dataset_sizes, prepared.valid)
        augment = augmentation(
            data.train,
            tokenizer,
            placeholder_rate=training.placeholder_rate,
            bpe_dropout=training.bpe_dropout,
            max_length=training.max_length,
        )
        hints = self._open_hints(prepared, TRAIN)
        batches = PairBatches(data.train, training, training.seed, training.shuffle, prepared.mixture, augment, hints)

        max_length_ratio = resolved_value(recipe.decoding.max_length_ratio)
        translator = Translator(PyTorchEngine(network, tokenizer), tokenizer, max_length_ratio)
        validators, base_validators = self._build_validators(prepared, network, translator, data)
        first_validator, *_ = validators.values()
        validator: Validator = first_validator
        if recipe.multilingual:
            validator = MeanValidator(validators, shown=list(validators))

        objective = recipe.family.create_objective(network, recipe.objective, training, data.train)
        if objective is None:  # most families have no objective of their own
            weighted_sum = make_objective(prepared, self.plan, autoregressive(network), translator, data.train)
            objective, validator = self.extend_objective(prepared, weighted_sum, validator, first_validator)
        if base_validators:
            validator = TwoDomainValidator(validator, MeanValidator(base_validators, shown=[]))

        trainer_settings = with_shared_precision(training, network.device, self.process_group)
        trainer = Trainer(network, objective, trainer_settings, self.process_group, self.interpolation(recipe))
        return ModelLearner(
            trainer,
            Schedule(training, prepared.width),
            MicroBatchLoader(batches, training.accumulation, training.seed, self.process_group, trainer.device),
            validator,
            Monitor(self.report, self.plan.folder / ARTIFACTS if self.process_group.is_main else None),
            average_best=bool(recipe.checkpoints.average_best),
        )

    def _build_validators(
        self, prepared: PreparedRun[RecipeT], network: TextNetwork, translator: Translator, data: EncodedSplit
    ) -> tuple[dict[str, PairValidator], dict[str, PairValidator]]:
        """Return the validators of the job's data and those of its base's, each by the label of its direction."""
        recipe = prepared.recipe
        create_validator = recipe.family.validator_factory(recipe.objective)
        num_directions = len([valid for valid in prepared.valid if not valid.is_base_domain])
        validators: dict[str, PairValidator] = {}
        base_validators: dict[str, PairValidator] = {}
        for valid, corpus in data.valid:
            by_label = base_validators if valid.is_base_domain else validators
            by_label[_curve_label(valid.direction)] = create_validator(
                network,
                translator,
                valid.examples,
                PairBatches(
                    corpus, recipe.validation, recipe.training.seed, hints=self._open_hints(prepared, valid.folder)
                ),
                recipe.validation,
                recipe.training,
                recipe.family.translates,
                choose_bleu_tokenizer(valid.direction.target, recipe.validation.bleu_tokenizer),
                self.process_group,
                Heartbeat(self.report),
                num_samples=math.ceil(NUM_SAMPLES / num_directions),
                base_hints=prepared.base_hints,
            )
        return validators, base_validators

    def _open_hints(self, prepared: PreparedRun[RecipeT], pairs_folder: str) -> EncodedHints | None:
        folder = self.plan.folder / ENCODED / pairs_folder
        return open_hints(folder, prepared.learned_hints, prepared.recipe.training.seed, prepared.tokenizer)

    def _build_saver(self, prepared: PreparedRun[RecipeT], checkpoint_manager: CheckpointManager) -> Saver:
        """Return a saver that gives each checkpoint the recipe, the tokenizer and all else that serving needs."""

        def create_checkpoint(folder: Path, metadata: CheckpointMetadata) -> AbstractContextManager[Path]:
            # A tuning's first checkpoint has its base's weights, and may stay the best.
            hints = prepared.learned_hints if metadata.step else prepared.base_hints
            return new_checkpoint(
                folder,
                recipe=prepared.recipe,
                config=prepared.recipe.checkpoint_config().model_copy(update={"hints": hints}),
                languages=prepared.signature.languages,
                metadata=metadata,
                tokenizer=prepared.tokenizer,
                shortlist=prepared.shortlist,
                case_tables=prepared.case_tables,
            )

        return Saver(checkpoint_manager, self.process_group, create_checkpoint)

    # The hooks, in the order in which they are called. Their defaults are those of a run from scratch.

    def read_replay(
        self, validated: ValidatedRecipe[RecipeT], tags: list[str], split: DataSplit, resumed: ModelCheckpoint | None
    ) -> tuple[RecipeT, ReplayData]:
        """Return the recipe with its choices about replay made, and the base model's data that is replayed."""
        return validated.recipe, ReplayData()

    @abstractmethod
    def resolve(self, recipe: RecipeT, facts: RunFacts) -> RecipeT:
        """Return the recipe with every automatic choice made."""

    def initialize(self, prepared: PreparedRun[RecipeT], network: TextNetwork) -> None:
        """Change the network's random weights to those that training starts from."""

    def extend_objective(
        self,
        prepared: PreparedRun[RecipeT],
        objective: WeightedSum,
        validator: Validator,
        first_validator: PairValidator,
    ) -> tuple[Objective[PairBatch], Validator]:
        """Return the objective and the validator to use in place of the usual ones.

        `validator` scores all the job's directions, and `first_validator` only the first.
        """
        return objective, validator

    def interpolation(self, recipe: RecipeT) -> float:
        """Return the share of the starting weights that is mixed back into each checkpoint."""
        return 0

    def initial_progress(self, prepared: PreparedRun[RecipeT], trainer: Trainer[PairBatch]) -> ModelProgress:
        """Return the progress with which the job's first attempt begins."""
        return ModelProgress()

    @abstractmethod
    def complete_result(self, prepared: PreparedRun[RecipeT], progress: ModelProgress, result: TrainResult) -> ResultT:
        """Return the job's result, which is that of any training with whatever its kind adds."""


class TrainingFromScratch(TextTraining[TrainRecipe, TrainResult]):
    """One process's part in a `train` job for text, which starts from random weights."""

    def resolve(self, recipe: TrainRecipe, facts: RunFacts) -> TrainRecipe:
        return resolve_training(recipe, facts)

    def complete_result(
        self, prepared: PreparedRun[TrainRecipe], progress: ModelProgress, result: TrainResult
    ) -> TrainResult:
        return result


def _curve_label(direction: LanguagePair) -> str:
    """Return a direction as the names of its curves spell it: `de-en`, or `de` if both sides are that language."""
    if direction.same_as(direction.reversed()):
        return direction.target
    return f"{direction.source}-{direction.target}"


def make_objective(
    prepared: PreparedRun[Any],
    plan: Plan,
    network: AutoregressiveNetwork,
    translator: Translator,
    corpus: EncodedCorpus,
) -> WeightedSum:
    """Return the loss that the trainer minimises: the smoothed likelihood, plus any further terms of the recipe."""
    recipe = prepared.recipe
    settings = recipe.objective
    terms: list[LossTerm] = []
    if settings.distillation:
        teacher = autoregressive(load_network(ModelCheckpoint(plan.checkpoints[settings.distillation.teacher])))
        terms.append(Distillation(teacher.to(network.device), settings.distillation))
    if settings.online_distillation:
        terms.append(OnlineDistillation(network, settings.online_distillation, recipe.checkpoints.keep_best))
    if settings.risk:
        bleu_tokenizers = [
            choose_bleu_tokenizer(language, recipe.validation.bleu_tokenizer)
            for language in _output_languages(prepared)
        ]
        terms.append(Risk(settings.risk, translator, bleu_tokenizers, recipe.training.seed))
    if settings.language:
        terms.append(LanguageLoss(resolved_value(network.output.language_head), settings.language.weight))

    smoothing = Smoothing(
        resolved_value(recipe.training.label_smoothing),
        _smoothing_distribution(prepared, corpus),
        szegedy=settings.smoothing.kind == "szegedy",
    )
    return WeightedSum(
        network,
        Likelihood(settings.alpha, smoothing, resolved_value(settings.likelihood).weight),
        terms,
        sentence_means=recipe.training.normalization == "sentence_means",
        language_masking=bool(recipe.multilingual and recipe.multilingual.mask_training),
    )


def _output_languages(prepared: PreparedRun[Any]) -> list[str]:
    """Return the language that the model writes under each of its language tokens, or its only one."""
    multilingual, directions = prepared.recipe.multilingual, prepared.signature.directions
    if not multilingual:
        return [directions[0].target]
    by_token = {multilingual.token(direction): direction.target for direction in directions}
    return list(by_token.values())


def _smoothing_distribution(prepared: PreparedRun[Any], corpus: EncodedCorpus) -> Tensor | None:
    """Return the weight of each target token in label smoothing, as [vocabulary], or None if all weigh the same."""
    tokenizer = prepared.tokenizer
    vocabulary_size = len(tokenizer.target_pieces)
    if prepared.recipe.objective.smoothing == FenchelYoung(distribution="unigram"):
        return torch.tensor(corpus.target_counts(range(len(corpus)), vocabulary_size))
    if tokenizer.writes_subwords:
        return None
    # Among a few dozen characters or symbols, the reserved ids would take most of the smoothed mass.
    return torch.ones(vocabulary_size).index_fill_(0, torch.tensor(tokenizer.banned_ids), 0)


def with_shared_precision(settings: RunSettingsT, device: torch.device, process_group: ProcessGroup) -> RunSettingsT:
    """Return the settings with float32 in place of bfloat16, if any CPU of the job lacks that type.

    A job may span machines or resume on another, and all its processes must compute in one type.
    """
    if settings.precision == "bf16" and device.type == "cpu" and not all(process_group.gather(cpu_has_bfloat16())):
        log.warning("A CPU of this job has no bfloat16 instructions, so the products are in float32.")
        return settings.model_copy(update={"precision": "fp32"})
    return settings


def train_to_result(
    learner: ModelLearner[Any], saver: Saver, progress: ModelProgress, report: Report, counts: Mapping[str, int]
) -> TrainResult | None:
    """Train a model of any modality to the end. Return the job's result, or None if it was asked to stop first.

    `counts` are the sizes of the data, under the keys that they have in the result.
    """
    trainer, process_group = learner.trainer, saver.process_group
    counts = {"parameters": sum(parameter.numel() for parameter in trainer.model.parameters()), **counts}
    log.info("Training on %d x %s from update %d: %s", process_group.size, trainer.device.type, progress.step, counts)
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
            **counts,
        }
    )
