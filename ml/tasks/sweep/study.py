"""Optuna's advice on a sweep. The study is made anew from the trials each time, so nothing of it can be lost."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.sweep.recipe import SweepRecipe

if TYPE_CHECKING:  # otherwise it is imported where it is used, because most workers never see a sweep
    import optuna

RANDOM_TRIALS = 5  # before the search follows the scores
TRIALS_BEFORE_PRUNING = 2


@dataclass(frozen=True)
class TrialHistory:
    """What the search knows of one trial."""

    values: dict[str, Any]  # by the dotted paths of their fields
    curve: list[float]  # its score at each validation
    score: float | None  # once it has succeeded
    pruned: bool


def suggest_values(recipe: SweepRecipe, earlier: list[TrialHistory]) -> dict[str, Any]:
    """Return the values for the next trial, by the tree-structured Parzen estimator (Bergstra et al., 2011)."""
    return dict(_study(recipe, earlier).ask(_distributions(recipe)).params)


def lags_behind(recipe: SweepRecipe, trial: TrialHistory, rivals: list[TrialHistory]) -> bool:
    """Return whether a trial's best score so far is worse than the median of the finished rivals at that validation."""
    study = _study(recipe, rivals)
    return bool(study.pruner.prune(study, _optuna_trial(recipe, trial)))  # NumPy's boolean could not be stored as JSON


def _study(recipe: SweepRecipe, trials: list[TrialHistory]) -> "optuna.Study":
    """Return a new study that knows those of the trials that have succeeded or were pruned."""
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
    study.add_trials(_optuna_trial(recipe, trial) for trial in trials if trial.score is not None or trial.pruned)
    return study


def _optuna_trial(recipe: SweepRecipe, trial: TrialHistory) -> "optuna.trial.FrozenTrial":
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

    by_path: dict[str, distributions.BaseDistribution] = {}
    for path, search_range in recipe.search.items():
        low, high = search_range.low, search_range.high
        if low is None or high is None:
            by_path[path] = distributions.CategoricalDistribution(search_range.sample_values())
        elif search_range.integer:
            by_path[path] = distributions.IntDistribution(int(low), int(high), log=search_range.log)
        else:
            by_path[path] = distributions.FloatDistribution(low, high, log=search_range.log)
    return by_path
