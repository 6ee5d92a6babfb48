"""A sweep's trials: starting them, pruning them and choosing the best."""

from pydantic import ValidationError
from sqlalchemy.orm import Session

from tolmach.ml.core.errors import DISK_FULL
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.metrics.table import MetricName, get_metric
from tolmach.ml.tasks.sweep.recipe import SweepRecipe
from tolmach.ml.tasks.sweep.study import Trial, lags_behind, suggest
from tolmach.store.job import history, jobs, parents
from tolmach.store.model import checkpoints, models
from tolmach.store.sql.database import now
from tolmach.store.tables import Job, JsonObject

STARTS_PER_PASS = 10  # the pass holds locks


def advance_sweep(db: Session, job: Job, recipe: SweepRecipe) -> None:
    """Once all trials have ended, it gives the job its result, or fails it."""
    job.resolved_recipe = job.resolved_recipe or recipe.model_dump(exclude_unset=True)
    children = _trial_jobs(db, job)
    metric = _metric(children, recipe)
    if any(child.error == DISK_FULL for child in children):  # or all the other trials would be spent on it
        parents.fail(db, job, DISK_FULL)
        return
    if recipe.prune:
        _prune(db, children, recipe)
    room = recipe.parallel - sum(child.state not in jobs.ENDED for child in children)
    if (wanted := min(room, recipe.trials - len(children), STARTS_PER_PASS)) > 0:
        trials = [_trial(db, child, recipe) for child in children]
        for _ in range(wanted):
            children.append(_start(db, job, recipe, trials))
            trials.append(_trial(db, children[-1], recipe))

    finished = [child for child in children if child.state == "succeeded"]
    best = max(finished, key=lambda child: get_metric(metric).signed(child.best_score or 0), default=None)
    for child in finished:
        if child is not best and not child.role.get("beaten"):  # its checkpoints can be freed from now on
            child.role = child.role | {"beaten": True}
    job.step = sum(child.state in jobs.ENDED for child in children)
    job.fraction = sum(1 if child.state in jobs.ENDED else child.fraction for child in children) / recipe.trials
    job.best_score = best.best_score if best else None
    if job.step < recipe.trials:
        return
    if best is None:
        cause = next((child.error for child in children if child.error), "They were cancelled.")
        parents.fail(db, job, f"No trial succeeded. {cause}")
        return
    (checkpoint,) = [checkpoint for checkpoint in checkpoints.in_use(db, best.id) if checkpoint.best]
    models.follow_best(db, job, checkpoint)
    job.result = {"metric": metric, "best": _summary(best), "trials": list(map(_summary, children))}


def _trial_jobs(db: Session, job: Job) -> list[Job]:
    return sorted((c for c in jobs.children(db, job) if "trial" in c.role), key=lambda child: child.role["trial"])


def _metric(trials: list[Job], recipe: SweepRecipe) -> MetricName:
    """Return the metric that the trials select by. An automatic one is known once a trial has started."""
    resolved = (trial.resolved_recipe["training"]["selection_metric"] for trial in trials if trial.resolved_recipe)
    return next(resolved, recipe.recipe.selection_metric)


def _start(db: Session, job: Job, recipe: SweepRecipe, earlier: list[Trial]) -> Job:
    values, trial, error = suggest(recipe, earlier), recipe.recipe, None
    try:
        trial = trial.with_values(values)
    except ValidationError as invalid:  # each value fits, but not with the others
        error = str(FieldErrors(invalid.errors()))
    role = {"trial": len(earlier) + 1, "values": values}
    child = parents.add_child(db, job, trial.model_dump(exclude_unset=True), trial.resources.model_dump(), role)
    if error:
        child.state, child.error, child.finished_at = "failed", error, now(db)
        child.role = role | {"invalid": True}  # its recipe lacks the values, so it must never run
    return child


def _prune(db: Session, children: list[Job], recipe: SweepRecipe) -> None:
    """A trial is judged once at each of its validations, but not when it is nearly done anyway."""
    for child in sorted(children, key=lambda child: child.id):  # the order in which all lock jobs
        if child.state != "running" or child.cancel_requested or child.fraction > 0.9:
            continue
        if len((trial := _trial(db, child, recipe)).curve) <= child.role.get("judged", 0):
            continue
        behind = lags_behind(recipe, trial, [_trial(db, other, recipe) for other in children if other is not child])
        if jobs.lock(db, child.id).state == "running":
            child.role = child.role | {"judged": len(trial.curve), "pruned": behind}
            child.cancel_requested = child.cancel_requested or behind


def _trial(db: Session, child: Job, recipe: SweepRecipe) -> Trial:
    curve = history.curve(db, child.id, f"valid/{_metric([child], recipe)}")
    score = child.best_score if child.state == "succeeded" else None
    return Trial(child.role["values"], curve, score, bool(child.role.get("pruned")))


def _summary(child: Job) -> JsonObject:
    state = "pruned" if child.role.get("pruned") and child.state == "cancelled" else child.state
    return {"job": child.id, "state": state, "values": child.role["values"], "score": child.best_score}
