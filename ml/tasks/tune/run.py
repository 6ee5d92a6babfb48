"""The `tune` job: a training that starts from a model, and keeps what that model knew."""

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat, Report
from tolmach.ml.core.language_tags import closest
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.batches.split import DataSplit
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.preparation import Prepared, ReplayData
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.tasks.train.run import TextTraining
from tolmach.ml.tasks.train.validation import ValidatedRecipe
from tolmach.ml.tasks.tune import initialization
from tolmach.ml.tasks.tune.defaults import resolve_tuning
from tolmach.ml.tasks.tune.hardening import harden
from tolmach.ml.tasks.tune.recipe import TuneRecipe, TuningSettings
from tolmach.ml.tasks.tune.replay import BaseData
from tolmach.ml.tasks.tune.result import BaseDomainScores, ReplayedCorpus, TuneResult, TuningBase
from tolmach.ml.training.checkpoints.checkpoint import CheckpointMetadata
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.objectives.objective import Objective
from tolmach.ml.training.objectives.terms import WeightedSum
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.pairs import PairValidator
from tolmach.ml.training.validation.validator import Validator


def tune(recipe: TuneRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> TuneResult | None:
    """Train the recipe's base further. Return the job's result, or None if it was asked to stop first."""
    return Tuning(plan, report, process_group).run(recipe)


class Tuning(TextTraining[TuneRecipe, TuneResult]):
    """All in which a tuning differs from a run from scratch."""

    def resolve(self, recipe: TuneRecipe, given: Circumstances) -> TuneRecipe:
        return resolve_tuning(recipe, given)

    def read_replay(
        self, validated: ValidatedRecipe[TuneRecipe], tags: list[str], split: DataSplit, resumed: ModelCheckpoint | None
    ) -> tuple[TuneRecipe, ReplayData]:
        base_data = BaseData(validated.recipe, self.plan, validated.scope.directions, tags, split)
        tuning = _tuning_so_far(resumed) if resumed else base_data.settings()
        replay = base_data.read(tuning, Heartbeat(self.report))
        return validated.recipe.model_copy(update={"tuning": tuning}), replay

    def initialize(self, prepared: Prepared[TuneRecipe], network: TextNetwork) -> None:
        tuning, base = prepared.recipe.tuning, self._base(prepared.recipe)
        base_network = load_network(base)
        base.family.extend_embeddings(base_network, base.tokenizer(), prepared.tokenizer)
        initialization.take_weights(network, base_network, tuning.reinitialize)
        _allow_tokens_of_base(prepared, network, base_network, base.manifest.languages.target)
        if tuning.lora:
            base.family.add_adapters(network, tuning.lora)
        initialization.freeze(network, tuning.freeze)

    def extend_objective(
        self, prepared: Prepared[TuneRecipe], objective: WeightedSum, validator: Validator, first: PairValidator
    ) -> tuple[Objective[PairBatch], Validator]:
        if prepared.recipe.harden:
            return harden(prepared.recipe.harden, prepared, self.plan, objective, first)
        return objective, validator

    def interpolation(self, recipe: TuneRecipe) -> float:
        return resolved_value(recipe.tuning.interpolation)

    def first_progress(self, prepared: Prepared[TuneRecipe], trainer: Trainer[PairBatch]) -> ModelProgress:
        return initialization.first_progress(trainer, self._base(prepared.recipe), prepared.recipe.tuning)

    def complete_result(
        self, prepared: Prepared[TuneRecipe], progress: ModelProgress, result: TrainResult
    ) -> TuneResult:
        base = _against_base(prepared, progress, result.best)
        return TuneResult(base=base, hardened=prepared.recipe.is_hardening, **result.model_dump(exclude_unset=True))

    def _base(self, recipe: TuneRecipe) -> ModelCheckpoint:
        return ModelCheckpoint(self.plan.checkpoints[recipe.base])


def _tuning_so_far(resumed: ModelCheckpoint) -> TuningSettings:
    """Return the settings that a resumed run has had. One that has begun without replay goes on without."""
    recipe = read_recipe(resumed)
    assert isinstance(recipe, TuneRecipe)
    return with_defaults(recipe.tuning, replay=0.0, replayed=[], interpolation=0.0)


def _allow_tokens_of_base(
    prepared: Prepared[TuneRecipe], network: TextNetwork, base_network: TextNetwork, base_target: str
) -> None:
    """Widen a multilingual model's masks by the tokens that its base could write in each language."""
    multilingual = prepared.recipe.multilingual
    if not multilingual:
        return
    allowed, allowed_in_base = resolved_value(network.output.allowed), base_network.output.allowed
    if allowed_in_base is not None:  # the base's languages come first
        allowed[: len(allowed_in_base)] |= allowed_in_base
        return
    # Nothing says which tokens of its one language the base has learned, so that language may use all.
    same_targets = closest(base_target, (target for _, target in prepared.scope.pairs))
    for direction in prepared.scope.directions:
        if direction.target in same_targets:
            allowed[LANGUAGES.index(multilingual.token(direction))] = True


def _against_base(prepared: Prepared[TuneRecipe], progress: ModelProgress, best: CheckpointMetadata) -> TuningBase:
    """Return what a tuning has gained on its own data, and what it has kept of its base's."""
    base_valid = [valid for valid in prepared.valid if valid.is_base_domain]
    domain = BaseDomainScores(
        corpora=list(dict.fromkeys(valid.name for valid in base_valid)),
        pairs=sum(len(valid.examples) for valid in base_valid),
        before=progress.baseline_base_domain,
        after=best.base_domain,
    )
    return TuningBase(
        model=prepared.recipe.base,
        score=resolved_value(progress.baseline_score),
        won=best.step == 0,
        replayed=[ReplayedCorpus(**entry) for entry in prepared.replayed],
        interpolation=resolved_value(prepared.recipe.tuning.interpolation),
        domain=domain if domain.pairs and domain.before and domain.after else None,
    )
