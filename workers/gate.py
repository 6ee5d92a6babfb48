"""Promotion with evidence: a job's version against the one that is served, by `evaluate` and `attack` jobs."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from tolmach.ml.recipes.attack_methods import Noise
from tolmach.ml.recipes.evaluation import EvaluateRecipe, GateSettings, Robustness
from tolmach.ml.recipes.job import ResourceSettings
from tolmach.ml.recipes.pipeline import PipelineSettings
from tolmach.ml.scoring.names import merit
from tolmach.store import audit, checkpoints, jobs, keys, models
from tolmach.store.tables import Document, Job
from tolmach.workers.children import child_for, fail_with, like_attacks, one_process


def advance_gate(db: Session, job: Job, gate: GateSettings, resources: ResourceSettings) -> Document | None:
    """Move the gate on, and return its verdict once there is one. That has then been acted on, and stored."""
    model = models.lock(db, job.name)  # so that what is served cannot change between the verdict and the promotion
    version = models.version_of(db, job)
    assert version is not None  # every job with a gate has one
    if model.served_version == version.number:
        reason = "No other version was served."
        version.gate = {"promoted": True, "against": None, "raw": gate.raw, "reason": reason, "checks": []}
        return version.gate

    served, candidate = checkpoints.pin(db, job.name), models.resolve(db, f"{job.name}:{version.number}")
    comparison = _Comparison(db, job, gate, resources, served.pinned, candidate.pinned)
    comparison.cancel_superseded()
    evaluations = {corpus: comparison.evaluation(corpus) for corpus in gate.compared_on().values()}
    attacks = [comparison.attacks(number) for number in range(len(gate.withstands))]
    children = [*evaluations.values(), *(child for pair in attacks for child in pair)]
    if any(child.state not in jobs.ENDED for child in children) or fail_with(db, job, children, "The gate's"):
        return None

    if cancelled := [child.id for child in children if child.state == "cancelled"]:
        checks, reasons = list[Document](), [f"Its evaluation {cancelled[0]} was cancelled."]
    else:
        checks, reasons = _checks(gate, evaluations, attacks)
    promoted = not cancelled and all(check["passed"] for check in checks)
    if promoted:
        models.promote(db, job.name, version.number)
        audit.note(db, keys.get(db, job.key_id), "model.promote", f"{job.name}:{version.number}", by_job=job.id)
    reason = " ".join(reasons)
    version.gate = {"promoted": promoted, "against": served.label, "raw": gate.raw, "reason": reason, "checks": checks}
    return version.gate


@dataclass(frozen=True)
class _Comparison:
    """The children that compare two checkpoints. Each is started when it is first asked for."""

    db: Session
    job: Job
    gate: GateSettings
    resources: ResourceSettings
    served: str
    candidate: str

    @property
    def role(self) -> Document:
        """What all their roles share. A child counts only for the opponent and the kind of score that it had."""
        return {"against": self.served, "raw": self.gate.raw}

    def cancel_superseded(self) -> None:
        """Cancel the children of any other comparison, such as one with a checkpoint that is no longer served."""
        for child in jobs.children(self.db, self.job):
            superseded = "against" in child.role and not self.role.items() <= child.role.items()
            if superseded and jobs.lock(self.db, child.id).state not in jobs.ENDED:
                jobs.cancel(self.db, child.id).role = {"superseded": True}  # its opponent may come back by a rollback

    def evaluation(self, corpus: str) -> Job:
        recipe = {
            "kind": "evaluate",
            "name": self.job.name,
            "models": [self.served, self.candidate],
            "data": {"test": corpus},
            "metrics": [self.gate.metric],
            "resources": one_process(self.resources),
            **self.gate.model_dump(include=set(PipelineSettings.model_fields)),
        }
        return child_for(self.db, self.job, self.role | {"corpus": corpus}, EvaluateRecipe.model_validate(recipe))

    def attacks(self, number: int) -> list[Job]:
        """Return the attacks for this entry of `withstands`: on the served version, and on the candidate."""
        robustness, victims = self.gate.withstands[number], [self.served, self.candidate]
        recipes = like_attacks(self.db, victims, robustness.corpus, robustness.method, self.job, self.resources)
        return [
            child_for(self.db, self.job, self.role | {"withstands": number, "side": side}, recipe)
            for side, recipe in zip(("served", "candidate"), recipes, strict=True)
        ]


def _checks(
    gate: GateSettings, evaluations: dict[str, Job], attacks: list[list[Job]]
) -> tuple[list[Document], list[str]]:
    """Return the gate's checks, and a sentence about each."""
    quality = [_check(gate, evaluations[gate.better_on], None)] if gate.better_on else []
    quality += [_check(gate, evaluations[safeguard.corpus], safeguard.max_loss) for safeguard in gate.keeps]
    robustness = [_check_attack(gate, entry, *pair) for entry, pair in zip(gate.withstands, attacks, strict=True)]
    reasons = [*map(_explain, quality), *(_explain_attack(gate, check) for check in robustness)]
    return quality + robustness, reasons


def _check(gate: GateSettings, evaluation: Job, max_loss: float | None) -> Document:
    served, candidate = (evaluation.result or {})["systems"]
    before, after = served["scores"][gate.metric], candidate["scores"][gate.metric]
    gain = merit(gate.metric, after["difference"])
    return {
        "corpus": evaluation.recipe["data"]["test"],
        "evaluation": evaluation.id,
        "metric": gate.metric,
        "raw": gate.raw,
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


def _check_attack(gate: GateSettings, robustness: Robustness, on_served: Job, on_candidate: Job) -> Document:
    """Noise is judged by what clients would get. The other methods aim at the raw model, and have only its scores."""
    raw = gate.raw or not isinstance(robustness.method, Noise)
    results = [attack.result or {} for attack in (on_served, on_candidate)]
    before, after = results if raw else [result["served"] for result in results]
    metric = robustness.metric
    gain, decrease = after["attacked"][metric] - before["attacked"][metric], after["corpus_decrease"][metric]
    return {
        "corpus": robustness.corpus,
        "method": robustness.method.kind,
        "attacks": [on_served.id, on_candidate.id],
        "metric": metric,
        "raw": raw,
        "served": before["attacked"][metric],
        "candidate": after["attacked"][metric],
        "decrease": decrease,
        **robustness.model_dump(include={"min_gain", "max_decrease"}),
        "passed": gain >= robustness.min_gain and decrease <= robustness.max_decrease,
        "warnings": results[1]["warnings"],
    }


def _explain_attack(gate: GateSettings, check: Document) -> str:
    return (
        f"Under {check['method']} on {check['corpus']}, {check['metric']} went from {check['served']:.1f} to "
        f"{check['candidate']:.1f}, and is {check['decrease']:.0%} below the clean score. That "
        f"{'meets' if check['passed'] else 'misses'} a gain of {check['min_gain']:g} and a decrease of at most "
        f"{check['max_decrease']:.0%}."
    ) + (" The scores of that attack are raw." if check["raw"] and not gate.raw else "")
