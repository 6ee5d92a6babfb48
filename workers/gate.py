"""Promotion with evidence: a job's version against the one that is served, by `evaluate` jobs."""

from sqlalchemy.orm import Session

from tolmach.ml.recipes.evaluation import EvaluateRecipe, GateSettings
from tolmach.ml.recipes.job import ResourceSettings
from tolmach.ml.scoring.names import merit
from tolmach.store import checkpoints, jobs, models, parents
from tolmach.store.database import take_turns
from tolmach.store.tables import Document, Job


def advance_gate(db: Session, job: Job, gate: GateSettings, resources: ResourceSettings) -> Document | None:
    """The verdict, once there is one. It has then been acted on and stored with the version."""
    take_turns(db, "pins")  # before the model's row, as a submission takes them
    model = models.lock(db, job.name)  # so that what is served cannot change between the verdict and the promotion
    version = models.version_of(db, job)
    assert version is not None  # every job with a gate has one
    if model.served_version == version.number:
        version.gate = {"promoted": True, "against": None, "reason": "No other version was served.", "checks": []}
        return version.gate

    # If another checkpoint comes into service meanwhile, the comparison starts again.
    served, candidate = checkpoints.pin(db, job.name), models.resolve(db, f"{job.name}:{version.number}")
    against, evaluations = served.pinned, {}
    for child in jobs.children(db, job):
        if child.role.get("against") == against:
            evaluations[child.role["corpus"]] = child
        elif "against" in child.role and jobs.lock(db, child.id).state not in jobs.ENDED:
            jobs.cancel(db, child.id).role = {"superseded": True}  # its opponent may come back by a rollback
    for corpus in dict.fromkeys(gate.corpora().values()):
        if corpus not in evaluations:
            recipe = EvaluateRecipe.model_validate(
                {
                    "kind": "evaluate",
                    "name": job.name,
                    "models": [against, candidate.pinned],
                    "data": {"test": corpus},
                    "metrics": [gate.metric],
                    "resources": resources.model_dump(include={"device", "priority"}),
                }
            )
            documents = recipe.model_dump(exclude_unset=True), recipe.resources.model_dump()
            evaluations[corpus] = parents.add_child(db, job, *documents, {"corpus": corpus, "against": against})
    if any(child.state not in jobs.ENDED for child in evaluations.values()):
        return None

    if failed := [child for child in evaluations.values() if child.state == "failed"]:
        parents.fail(
            db,
            job,
            f"The gate's evaluation {failed[0].id} failed, and resuming this job tries it again. {failed[0].error}",
        )
        return None
    if cancelled := [child.id for child in evaluations.values() if child.state == "cancelled"]:
        checks, reasons = [], [f"Its evaluation {cancelled[0]} was cancelled."]
    else:
        checks = [_check(gate, evaluations[gate.better_on], None)]
        checks += [_check(gate, evaluations[safeguard.corpus], safeguard.max_loss) for safeguard in gate.keeps]
        reasons = [_explain(check) for check in checks]
    promoted = not cancelled and all(check["passed"] for check in checks)
    if promoted:
        models.promote(db, job.name, version.number)
    version.gate = {"promoted": promoted, "against": served.label, "reason": " ".join(reasons), "checks": checks}
    return version.gate


def _check(gate: GateSettings, evaluation: Job, max_loss: float | None) -> Document:
    served, candidate = (evaluation.result or {})["systems"]
    before, after = served["scores"][gate.metric], candidate["scores"][gate.metric]
    gain = merit(gate.metric, after["difference"])
    return {
        "corpus": evaluation.recipe["data"]["test"],
        "evaluation": evaluation.id,
        "metric": gate.metric,
        "served": before["score"],
        "candidate": after["score"],
        "p_value": after["p_value"],
        "max_loss": max_loss,
        "passed": gain > 0 and after["p_value"] <= gate.significance if max_loss is None else gain >= -max_loss,
        "warnings": candidate["warnings"],
    }


def _explain(check: Document) -> str:
    if check["max_loss"] is None:
        finding = f"{'' if check['passed'] else 'not '}significantly better (p = {check['p_value']:.3f})"
    else:
        finding = f"{'within' if check['passed'] else 'beyond'} the loss of {check['max_loss']:g} that is allowed"
    scores = f"{check['metric']} went from {check['served']:.1f} to {check['candidate']:.1f}"
    return f"On {check['corpus']}, {scores}, which is {finding}."
