"""Promotion with evidence: a job's version against the one that is served, by `evaluate` and `attack` jobs."""

from sqlalchemy.orm import Session

from tolmach.ml.recipes.evaluation import EvaluateRecipe, GateSettings, Robustness
from tolmach.ml.recipes.job import ResourceSettings
from tolmach.ml.scoring.names import merit
from tolmach.store import audit, checkpoints, jobs, keys, models
from tolmach.store.tables import Document, Job
from tolmach.workers.children import child_for, fail_with, like_attacks, one_process


def advance_gate(db: Session, job: Job, gate: GateSettings, resources: ResourceSettings) -> Document | None:
    """The verdict, once there is one. It has then been acted on and stored with the version."""
    model = models.lock(db, job.name)  # so that what is served cannot change between the verdict and the promotion
    version = models.version_of(db, job)
    assert version is not None  # every job with a gate has one
    if model.served_version == version.number:
        version.gate = {"promoted": True, "against": None, "reason": "No other version was served.", "checks": []}
        return version.gate

    # If another checkpoint comes into service meanwhile, the comparison starts again.
    served, candidate = checkpoints.pin(db, job.name), models.resolve(db, f"{job.name}:{version.number}")
    against = served.pinned
    for child in jobs.children(db, job):
        if child.role.get("against", against) != against and jobs.lock(db, child.id).state not in jobs.ENDED:
            jobs.cancel(db, child.id).role = {"superseded": True}  # its opponent may come back by a rollback
    evaluations = {}
    for corpus in dict.fromkeys(gate.compared_on().values()):
        fields = {"models": [against, candidate.pinned], "data": {"test": corpus}, "metrics": [gate.metric]}
        recipe = EvaluateRecipe.model_validate(
            {"kind": "evaluate", "name": job.name, **fields, "resources": one_process(resources)}
        )
        evaluations[corpus] = child_for(db, job, {"corpus": corpus, "against": against}, recipe)
    attacks = []
    for n, wanted in enumerate(gate.withstands):
        recipes = like_attacks(db, [against, candidate.pinned], wanted.corpus, wanted.method, job, resources)
        roles = [{"withstands": n, "side": side, "against": against} for side in ("served", "candidate")]
        attacks.append([child_for(db, job, *child) for child in zip(roles, recipes, strict=True)])
    children = [*evaluations.values(), *(child for pair in attacks for child in pair)]
    if any(child.state not in jobs.ENDED for child in children) or fail_with(db, job, children, "The gate's"):
        return None

    if cancelled := [child.id for child in children if child.state == "cancelled"]:
        checks, reasons = [], [f"Its evaluation {cancelled[0]} was cancelled."]
    else:
        checks = [_check(gate, evaluations[gate.better_on], None)] if gate.better_on else []
        checks += [_check(gate, evaluations[safeguard.corpus], safeguard.max_loss) for safeguard in gate.keeps]
        robustness = [_check_attack(wanted, *pair) for wanted, pair in zip(gate.withstands, attacks, strict=True)]
        checks, reasons = checks + robustness, [*map(_explain, checks), *map(_explain_attack, robustness)]
    promoted = not cancelled and all(check["passed"] for check in checks)
    if promoted:
        models.promote(db, job.name, version.number)
        audit.note(db, keys.get(db, job.key_id), "model.promote", f"{job.name}:{version.number}", by_job=job.id)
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
        worse = merit(check["metric"], check["candidate"] - check["served"]) < 0
        verdict = "significantly better" if check["passed"] else "worse" if worse else "not significantly better"
        finding = f"{verdict} (p = {check['p_value']:.3f})"
    else:
        finding = f"{'within' if check['passed'] else 'beyond'} the loss of {check['max_loss']:g} that is allowed"
    scores = f"{check['metric']} went from {check['served']:.1f} to {check['candidate']:.1f}"
    return f"On {check['corpus']}, {scores}, which is {finding}."


def _check_attack(wanted: Robustness, on_served: Job, on_candidate: Job) -> Document:
    before, after = ((attack.result or {})["attacked"][wanted.metric] for attack in (on_served, on_candidate))
    result = on_candidate.result or {}
    decrease = result["corpus_decrease"][wanted.metric]
    return {
        "corpus": wanted.corpus,
        "method": wanted.method.kind,
        "attacks": [on_served.id, on_candidate.id],
        "metric": wanted.metric,
        "served": before,
        "candidate": after,
        "decrease": decrease,
        **wanted.model_dump(include={"min_gain", "max_decrease"}),
        "passed": after - before >= wanted.min_gain and decrease <= wanted.max_decrease,
        "warnings": result["warnings"],
    }


def _explain_attack(check: Document) -> str:
    return (
        f"Under {check['method']} on {check['corpus']}, {check['metric']} went from {check['served']:.1f} to "
        f"{check['candidate']:.1f}, and is {check['decrease']:.0%} below the clean score. That "
        f"{'meets' if check['passed'] else 'misses'} a gain of {check['min_gain']:g} and a decrease of at most "
        f"{check['max_decrease']:.0%}."
    )
