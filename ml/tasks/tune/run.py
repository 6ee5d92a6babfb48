"""The `tune` job: a training that starts from a model, and keeps what that model knew."""

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Heartbeat
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.batches.split import DataSplit
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.train.checks import ValidatedRecipe
from tolmach.ml.tasks.train.defaults import RunFacts
from tolmach.ml.tasks.train.preparation import PreparedRun, ReplayData
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.tasks.train.run import TextTraining
from tolmach.ml.tasks.tune.defaults import resolve_tuning
from tolmach.ml.tasks.tune.hardening import build_hardening
from tolmach.ml.tasks.tune.initialization import initialize_from_base, restore_base_run
from tolmach.ml.tasks.tune.recipe import TuneRecipe, TuningSettings
from tolmach.ml.tasks.tune.replay import BaseData
from tolmach.ml.tasks.tune.result import BaseDomainScores, ReplayedCorpus, TuneResult, TuningBase
from tolmach.ml.training.checkpoints.checkpoint import CheckpointMetadata
from tolmach.ml.training.objectives.objective import Objective
from tolmach.ml.training.objectives.terms import WeightedSum
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.pairs import PairValidator
from tolmach.ml.training.validation.validator import Validator


class Tuning(TextTraining[TuneRecipe, TuneResult]):
    """One process's part in a `tune` job. These hooks are all in which it differs from a run from scratch."""

    def read_replay(
        self, validated: ValidatedRecipe[TuneRecipe], tags: list[str], split: DataSplit, resumed: ModelCheckpoint | None
    ) -> tuple[TuneRecipe, ReplayData]:
        base_data = BaseData(validated.recipe, self.plan, validated.signature.directions, tags, split)
        tuning = _read_tuning_settings(resumed) if resumed else base_data.resolve_settings()
        replay = base_data.read(tuning, Heartbeat(self.report))
        return validated.recipe.model_copy(update={"tuning": tuning}), replay

    def resolve(self, recipe: TuneRecipe, facts: RunFacts) -> TuneRecipe:
        return resolve_tuning(recipe, facts)

    def initialize(self, prepared: PreparedRun[TuneRecipe], network: TextNetwork) -> None:
        initialize_from_base(network, self._open_base(prepared.recipe), prepared)

    def extend_objective(
        self,
        prepared: PreparedRun[TuneRecipe],
        objective: WeightedSum,
        validator: Validator,
        first_validator: PairValidator,
    ) -> tuple[Objective[PairBatch], Validator]:
        if prepared.recipe.harden:
            return build_hardening(prepared.recipe.harden, prepared, self.plan, objective, first_validator)
        return objective, validator

    def interpolation(self, recipe: TuneRecipe) -> float:
        return resolved_value(recipe.tuning.interpolation)

    def initial_progress(self, prepared: PreparedRun[TuneRecipe], trainer: Trainer[PairBatch]) -> ModelProgress:
        return restore_base_run(trainer, self._open_base(prepared.recipe), prepared.recipe.tuning)

    def complete_result(
        self, prepared: PreparedRun[TuneRecipe], progress: ModelProgress, result: TrainResult
    ) -> TuneResult:
        base = _compare_with_base(prepared, progress, result.best)
        return TuneResult(base=base, hardened=prepared.recipe.is_hardening, **result.model_dump(exclude_unset=True))

    def _open_base(self, recipe: TuneRecipe) -> ModelCheckpoint:
        return ModelCheckpoint(self.plan.checkpoints[recipe.base])


def _read_tuning_settings(resumed: ModelCheckpoint) -> TuningSettings:
    """Return the section `tuning` that a resumed run has had. One that has begun without replay goes on without."""
    recipe = read_recipe(resumed)
    assert isinstance(recipe, TuneRecipe)
    return with_defaults(recipe.tuning, replay=0.0, replayed=[], interpolation=0.0)


def _compare_with_base(
    prepared: PreparedRun[TuneRecipe], progress: ModelProgress, best: CheckpointMetadata
) -> TuningBase:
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
        replayed=[ReplayedCorpus(corpus=name, pairs=pairs) for name, pairs in prepared.replayed],
        interpolation=resolved_value(prepared.recipe.tuning.interpolation),
        domain=domain if domain.pairs and domain.before and domain.after else None,
    )
