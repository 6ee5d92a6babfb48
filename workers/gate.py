"""Promotion with evidence: a job's version against the one that is served, by `evaluate` jobs."""

from sqlalchemy.orm import Session

from tolmach.ml.recipes.evaluation import EvaluateRecipe, GateSettings
from tolmach.ml.recipes.job import ResourceSettings
from tolmach.ml.scoring.names import merit
from tolmach.store import jobs, models, parents
from tolmach.store.tables import Document, Job


def advance_gate(db: Session, job: Job, gate: GateSettings, resources: ResourceSettings) -> Document | None:
    """The verdict, once there is one. It has then been acted on and stored with the version."""
    model = models.lock(db, job.name)  # so that what is served cannot change between the verdict and the promotion
    version = models.version_of(db, job)
    assert version is not None  # every job with a gate has one
    if model.served_version == version.number:
        version.gate = {"promoted": True, "against": None, "reason": "No other version was served.", "checks": []}
        return version.gate

    # If another version is promoted meanwhile, these are not found, and the comparison starts again.
    served, candidate = models.resolve(db, job.name), models.resolve(db, f"{job.name}:{version.number}")
    against = served.version.number
    evaluations = {c.role["corpus"]: c for c in jobs.children(db, job) if c.role and c.role.get("against") == against}
    for corpus in dict.fromkeys(gate.corpora().values()):
        if corpus not in evaluations:
            recipe = EvaluateRecipe.model_validate(
                {
                    "kind": "evaluate",
                    "name": job.name,
                    "models": [served.label, candidate.label],
                    "data": {"test": corpus},
                    "metrics": [gate.metric],
                    "resources": resources.model_dump(include={"device", "priority"}),
                }
            )
            documents = recipe.model_dump(exclude_unset=True), recipe.resources.model_dump()
            evaluations[corpus] = parents.add_child(db, job, *documents, {"corpus": corpus, "against": against})
    if any(child.state not in jobs.ENDED for child in evaluations.values()):
        return None

    if broken := [child for child in evaluations.values() if child.state != "succeeded"]:
        checks = []
        reasons = [f"Its evaluation {c.id} ended as {c.state}. {c.error or ''}".rstrip() for c in broken]
    else:
        checks = [_check(gate, evaluations[gate.better_on], None)]
        checks += [_check(gate, evaluations[safeguard.corpus], safeguard.max_loss) for safeguard in gate.keeps]
        reasons = [_explain(check) for check in checks]
    promoted = not broken and all(check["passed"] for check in checks)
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
