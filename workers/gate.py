"""Promotion with evidence: a job's version against its opponent, by `evaluate` and `attack` jobs on unseen text."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from tolmach.ml.data.corpora.screening import TOO_FEW_UNSEEN
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe
from tolmach.ml.tasks.gate.settings import GateSettings
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import ResourceSettings
from tolmach.store.auth import audit, keys
from tolmach.store.job import jobs
from tolmach.store.model import checkpoints, lineage, models
from tolmach.store.model.models import ResolvedModel
from tolmach.store.tables import Job, JsonObject
from tolmach.workers.children import child_for, fail_with, like_attacks, one_process
from tolmach.workers.verdicts import Verdict, judge_alone, judge_comparison


def advance_gate(db: Session, job: Job, gate: GateSettings, resources: ResourceSettings) -> JsonObject | None:
    """Move the gate on, and return its verdict once there is one. That has then been acted on, and stored."""
    models.lock(db, job.name)  # so that what is served cannot change between the verdict and the promotion
    version = models.version_of(db, job)
    assert version is not None  # every job with a gate has one
    candidate = models.resolve(db, f"{job.name}:{version.number}")
    reference = models.opponent(db, job.name, job.pins.get("base") or job.pins.get("recipe.base"), version.number)
    opponent = checkpoints.pin(db, reference) if reference else None

    comparison = _Comparison(db, job, gate, resources, opponent.pinned if opponent else None, candidate.pinned)
    comparison.cancel_superseded()
    evaluations, attacks = comparison.evaluations(), comparison.attacks()
    children = [*evaluations.values(), *(child for group in attacks.values() for child in group)]
    if any(child.state not in jobs.ENDED for child in children):
        return None

    if shortage := next((child.error for child in children if (child.error or "").startswith(TOO_FEW_UNSEEN)), None):
        verdict = Verdict(reasons=[shortage])  # trying again would not help
    elif fail_with(db, job, children, "The gate's"):
        return None
    elif cancelled := [child.id for child in children if child.state == "cancelled"]:
        verdict = Verdict(reasons=[f"Its evaluation {cancelled[0]} was cancelled."])
    else:
        verdict = judge_comparison(gate, evaluations, attacks) if opponent else judge_alone(gate, attacks)
    if verdict.passed:
        models.promote(db, job.name, version.number)
        audit.note(db, keys.get(db, job.key_id), "model.promote", f"{job.name}:{version.number}", by_job=job.id)
    caveats = _unknown_data(db, [candidate, opponent] if opponent else [candidate]) if verdict.checks else []
    version.gate = {
        "promoted": verdict.passed,
        "against": opponent.label if opponent else None,
        "raw": gate.raw,
        "reason": " ".join([*verdict.reasons, *caveats]),
        "checks": verdict.checks,
    }
    return version.gate


def _unknown_data(db: Session, compared: list[ResolvedModel]) -> list[str]:
    makers = [maker for model in compared for maker in lineage.makers(db, model.checkpoint)]
    imported = dict.fromkeys(maker["model"] for maker in makers if maker["kind"] == "import")
    return [f"What {name} had trained on before its import is not known, and was not left out." for name in imported]


@dataclass(frozen=True)
class _Comparison:
    """The children that measure the candidate and its opponent, if it has one. Each starts when first asked for."""

    db: Session
    job: Job
    gate: GateSettings
    resources: ResourceSettings
    opponent: str | None
    candidate: str

    @property
    def role(self) -> JsonObject:
        """What all their roles share. A child counts only for the opponent, scores and sentences that it had."""
        return {"against": self.opponent, "raw": self.gate.raw, "unseen": True}

    def cancel_superseded(self) -> None:
        """Cancel the children of any other comparison, such as one with a checkpoint that is no longer served."""
        for child in jobs.children(self.db, self.job):
            superseded = "against" in child.role and not self.role.items() <= child.role.items()
            if superseded and jobs.lock(self.db, child.id).state not in jobs.ENDED:
                jobs.cancel(self.db, child.id).role = {"superseded": True}  # its opponent may come back by a rollback

    def evaluations(self) -> dict[str, Job]:
        """Return an evaluation of both models for each corpus. Without an opponent there is none."""
        if self.opponent is None:
            return {}
        return {corpus: self._evaluation(corpus) for corpus in self.gate.compared_on().values()}

    def attacks(self) -> dict[int, list[Job]]:
        """Return the attacks for each entry of `withstands` that can be checked, that on the candidate last."""
        victims = ({"served": self.opponent} if self.opponent else {}) | {"candidate": self.candidate}
        attacks = {}
        for number, robustness in enumerate(self.gate.withstands):
            if self.opponent or robustness.bounds_decrease:
                corpus, method = robustness.corpus, robustness.method
                names = list(victims.values())
                recipes = like_attacks(self.db, names, corpus, method, self.job, self.resources, [robustness.metric])
                attacks[number] = [
                    child_for(self.db, self.job, self.role | {"withstands": number, "side": side}, recipe)
                    for side, recipe in zip(victims, recipes, strict=True)
                ]
        return attacks

    def _evaluation(self, corpus: str) -> Job:
        recipe = {
            "kind": "evaluate",
            "name": self.job.name,
            "models": [self.opponent, self.candidate],
            "data": {"test": corpus},
            "metrics": [self.gate.metric],
            "resources": one_process(self.resources),
            **self.gate.model_dump(include=set(PipelineSettings.model_fields)),
        }
        return child_for(self.db, self.job, self.role | {"corpus": corpus}, EvaluateRecipe.model_validate(recipe))
