"""The `train` job for text: a translation model or a language model, from corpora.

`TextTraining` puts the run together. A kind of job that starts from a model overrides its hooks.
"""

import math
from abc import abstractmethod
from functools import partial
from typing import Generic

import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat, Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.augmentation import augmentation
from tolmach.ml.data.batches.encoded import EncodedSplit
from tolmach.ml.data.batches.pairs import PairBatch, PairBatches
from tolmach.ml.inference.pytorch_engine import PyTorchEngine
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.nn.network import TextNetwork, autoregressive
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.tasks.task import ResultT
from tolmach.ml.tasks.train import defaults
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.looping import run_loop, within_reach
from tolmach.ml.tasks.train.objectives import make_objective
from tolmach.ml.tasks.train.preparation import ENCODED, PreparationHooks, Prepared, prepare
from tolmach.ml.tasks.train.recipe import RecipeT, TrainRecipe
from tolmach.ml.tasks.train.result import CleaningReport, TrainResult
from tolmach.ml.training.checkpoints.checkpoint import new_checkpoint
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.micro_batches import MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.objectives.objective import Objective
from tolmach.ml.training.objectives.terms import WeightedSum
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.pairs import NUM_SAMPLES, PairValidator
from tolmach.ml.training.validation.validator import MeanValidator, TwoDomainValidator, Validator


def train(recipe: TrainRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> TrainResult | None:
    """Train a model of text from scratch. Return the job's result, or None if it was asked to stop first."""
    return _FromScratch(plan, report, process_group).run(recipe)


class TextTraining(PreparationHooks[RecipeT], Generic[RecipeT, ResultT]):
    """One process's part in a job that trains a model of text."""

    def __init__(self, plan: Plan, report: Report, process_group: ProcessGroup) -> None:
        self.plan = plan
        self.report = report
        self.process_group = process_group

    def run(self, recipe: RecipeT) -> ResultT | None:
        """Prepare the data, and train or resume. Return the job's result, or None if it was asked to stop first."""
        checkpoint_manager = CheckpointManager(self.plan.folder, recipe.checkpoints, self.report)
        device = choose_device(recipe.resources.device, self.process_group)
        prepared = self.process_group.run_on_main(
            lambda: prepare(recipe, self, self.plan, self.report, checkpoint_manager, device)
        )
        # The main process may have resolved `auto` otherwise than this machine would.
        device = choose_device(prepared.recipe.resources.device, self.process_group)
        learner = self._learner(prepared, self._network(prepared).to(device))
        saver = self._saver(prepared, checkpoint_manager)
        if prepared.resume_from:
            progress = saver.restore(learner, prepared.resume_from)
        else:
            progress = self.first_progress(prepared, learner.trainer)
        result = run_loop(learner, saver, progress, self.report, prepared.facts)
        if result is None:
            return None
        result.cleaning = CleaningReport.model_validate(prepared.cleaning)
        return self.complete_result(prepared, progress, result)

    # The hooks. Their defaults are those of a run from scratch.

    def initialize(self, prepared: Prepared[RecipeT], network: TextNetwork) -> None:
        """Change the network's random weights to those that training starts from."""

    def extend_objective(
        self, prepared: Prepared[RecipeT], objective: WeightedSum, validator: Validator, first: PairValidator
    ) -> tuple[Objective[PairBatch], Validator]:
        """Return the objective and the validator to use in place of the usual ones. `first` is of the first corpus."""
        return objective, validator

    def interpolation(self, recipe: RecipeT) -> float:
        """Return the share of the starting weights that is mixed back into each checkpoint."""
        return 0

    def first_progress(self, prepared: Prepared[RecipeT], trainer: Trainer[PairBatch]) -> ModelProgress:
        """Return the progress with which the job's first attempt begins."""
        return ModelProgress()

    @abstractmethod
    def complete_result(self, prepared: Prepared[RecipeT], progress: ModelProgress, result: TrainResult) -> ResultT:
        """Return the job's result, which is that of any training with whatever its kind adds."""

    # Putting the run together

    def _network(self, prepared: Prepared[RecipeT]) -> TextNetwork:
        """Return the network as it is before the first update, on the CPU."""
        training = prepared.recipe.training
        torch.manual_seed(training.seed)
        config = prepared.recipe.checkpoint_config()
        network = config.build_network(prepared.tokenizer, training.activation_checkpointing)
        if prepared.language_tokens is not None:
            network.output.allowed = torch.tensor(prepared.language_tokens)
        self.initialize(prepared, network)
        return network

    def _learner(self, prepared: Prepared[RecipeT], network: TextNetwork) -> ModelLearner[PairBatch]:
        """Return what the training loop drives: the trainer with its batches, schedule and validator."""
        recipe, tokenizer, settings = prepared.recipe, prepared.tokenizer, prepared.recipe.training
        data = EncodedSplit.open(self.plan.folder / ENCODED, prepared.dataset_sizes, prepared.valid)
        augment = augmentation(
            data.train,
            tokenizer,
            placeholder_rate=settings.placeholder_rate,
            bpe_dropout=settings.bpe_dropout,
            max_length=settings.max_length,
        )
        batches = PairBatches(data.train, settings, settings.seed, settings.shuffle, prepared.mix, augment)
        max_length_ratio = resolved_value(recipe.decoding.max_length_ratio)
        translator = Translator(PyTorchEngine(network, tokenizer), tokenizer, max_length_ratio)

        validators, base_validators = self._pair_validators(prepared, network, translator, data)
        first, *_ = validators.values()
        validator: Validator = MeanValidator(validators, shown=list(validators)) if recipe.multilingual else first
        objective = recipe.family.create_objective(network, recipe.objective, settings, data.train)
        if objective is None:
            weighted_sum = make_objective(prepared, self.plan, autoregressive(network), translator, data.train)
            objective, validator = self.extend_objective(prepared, weighted_sum, validator, first)
        if base_validators:
            validator = TwoDomainValidator(validator, MeanValidator(base_validators, shown=[]))

        trainer_settings = within_reach(settings, network.device, self.process_group)
        trainer = Trainer(network, objective, trainer_settings, self.process_group, self.interpolation(recipe))
        return ModelLearner(
            trainer,
            Schedule(settings, prepared.width),
            MicroBatchLoader(batches, settings.accumulation, settings.seed, self.process_group, trainer.device),
            validator,
            Monitor(self.report, self.plan.folder / ARTIFACTS if self.process_group.is_main else None),
            average_best=bool(recipe.checkpoints.average_best),
        )

    def _pair_validators(
        self, prepared: Prepared[RecipeT], network: TextNetwork, translator: Translator, data: EncodedSplit
    ) -> tuple[dict[str, PairValidator], dict[str, PairValidator]]:
        """Return a validator for each direction by its label: of the job's own data, and of its base's."""
        recipe = prepared.recipe
        create_validator = recipe.family.validator_factory(recipe.objective)
        num_samples = math.ceil(NUM_SAMPLES / sum(not valid.is_base_domain for valid in prepared.valid))
        validators: dict[str, PairValidator] = {}
        base_validators: dict[str, PairValidator] = {}
        for valid, corpus in data.valid:
            by_label = base_validators if valid.is_base_domain else validators
            by_label[_label(valid.direction)] = create_validator(
                network,
                translator,
                valid.examples,
                PairBatches(corpus, recipe.validation, recipe.training.seed),
                recipe.validation,
                recipe.training,
                recipe.family.translates,
                choose_bleu_tokenizer(valid.direction.target, recipe.validation.bleu_tokenizer),
                self.process_group,
                Heartbeat(self.report),
                num_samples=num_samples,
            )
        return validators, base_validators

    def _saver(self, prepared: Prepared[RecipeT], checkpoint_manager: CheckpointManager) -> Saver:
        create_checkpoint = partial(
            new_checkpoint,
            recipe=prepared.recipe,
            config=prepared.recipe.checkpoint_config(),
            languages=prepared.scope.languages,
            tokenizer=prepared.tokenizer,
            shortlist=prepared.shortlist,
            case_tables=prepared.case_tables,
        )
        return Saver(
            checkpoint_manager,
            self.process_group,
            lambda folder, metadata: create_checkpoint(folder, metadata=metadata),
        )


class _FromScratch(TextTraining[TrainRecipe, TrainResult]):
    def resolve(self, recipe: TrainRecipe, given: Circumstances) -> TrainRecipe:
        return defaults.resolve(recipe, given)

    def complete_result(
        self, prepared: Prepared[TrainRecipe], progress: ModelProgress, result: TrainResult
    ) -> TrainResult:
        return result


def _label(direction: LanguagePair) -> str:
    """Return the direction as the names of its curves have it."""
    return direction.target if direction.same_as(direction.reversed()) else f"{direction.source}-{direction.target}"
