"""Optuna's advice on a sweep. The study is made anew from the trials each time, so nothing of it can be lost."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.sweep.recipe import Range, SweepRecipe

if TYPE_CHECKING:  # otherwise where it is used: most workers never see a sweep
    import optuna

RANDOM_TRIALS = 5  # before the search follows the scores
TRIALS_BEFORE_PRUNING = 2


@dataclass(frozen=True)
class Trial:
    values: dict[str, Any]
    curve: list[float]  # its score at each validation
    score: float | None  # once it has succeeded
    pruned: bool


def suggest_values(recipe: SweepRecipe, earlier: list[Trial]) -> dict[str, Any]:
    """By Bergstra et al.'s (2011) tree-structured Parzen estimator."""
    return dict(_study(recipe, earlier).ask(_distributions(recipe)).params)


def lags_behind(recipe: SweepRecipe, trial: Trial, others: list[Trial]) -> bool:
    """Whether its best score so far is worse than the median of the finished trials at the same validation."""
    study = _study(recipe, others)
    return bool(study.pruner.prune(study, _frozen(recipe, trial)))  # NumPy's is not JSON


def _study(recipe: SweepRecipe, trials: list[Trial]) -> "optuna.Study":
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize" if get_metric(recipe.recipe.selection_metric).higher_is_better else "minimize",
        # A sampler that is made anew with one seed would suggest the same values again.
        sampler=optuna.samplers.TPESampler(
            seed=(recipe.seed * 1009 + len(trials)) % 2**32, n_startup_trials=RANDOM_TRIALS
        ),
        # A first validation says little, and in tuning it is the same for all.
        pruner=optuna.pruners.MedianPruner(n_startup_trials=TRIALS_BEFORE_PRUNING, n_warmup_steps=1),
    )
    study.add_trials(_frozen(recipe, trial) for trial in trials if trial.score is not None or trial.pruned)
    return study


def _frozen(recipe: SweepRecipe, trial: Trial) -> "optuna.trial.FrozenTrial":
    from optuna.trial import TrialState, create_trial

    unfinished = TrialState.PRUNED if trial.pruned else TrialState.RUNNING
    return create_trial(
        state=unfinished if trial.score is None else TrialState.COMPLETE,
        value=trial.score,
        params=trial.values,
        distributions=_distributions(recipe),
        intermediate_values=dict(enumerate(trial.curve)),
    )


def _distributions(recipe: SweepRecipe) -> dict[str, "optuna.distributions.BaseDistribution"]:
    from optuna import distributions

    def of(values: Range) -> "optuna.distributions.BaseDistribution":
        if values.low is None or values.high is None:
            return distributions.CategoricalDistribution(values.probes())
        if values.integer:
            return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
        return distributions.FloatDistribution(values.low, values.high, log=values.log)

    return {path: of(values) for path, values in recipe.search.items()}
