"""Which sentences the children of a gate or of a hardening must leave out of their test corpus."""

from sqlalchemy.orm import Session

from tolmach.ml.data.corpora.screening import MIN_GATE_SENTENCES, Exposure, Screening
from tolmach.store import corpora
from tolmach.store.artifacts import Artifacts
from tolmach.store.job import jobs
from tolmach.store.model import lineage, models
from tolmach.store.tables import Checkpoint, Job


def screening_for(db: Session, child: Job, artifacts: Artifacts) -> Screening | None:
    """Return what the job must leave out of its test corpus, or None. Children that are compared get the same."""
    if child.parent_id is None:
        return None
    parent = jobs.get(db, child.parent_id)
    for_gate, for_report = "against" in child.role, "attacks" in child.role and parent.splits_validation
    if not (for_gate or for_report):
        return None

    version = models.version_of(db, parent)
    assert version is not None  # it cannot be deleted while a child may run
    maker = jobs.get(db, db.get_one(Checkpoint, version.checkpoint_id).job_id)  # of a sweep, the best trial
    trained_on = set(lineage.learned_from(maker))
    if opponent := child.role.get("against"):
        trained_on.update(lineage.learned_from(jobs.get(db, models.resolve(db, opponent).checkpoint.job_id)))
    halved = set(lineage.halved_corpora(db, maker))
    groups = {
        "trained_on": trained_on,
        "validated_on": set(lineage.validation_corpora(maker.recipe)) - halved,
        "validated_on_half": halved,
    }
    folders = {part: tuple(corpora.folder(db, name, artifacts) for name in names) for part, names in groups.items()}
    return Screening(exposure=Exposure(**folders), min_sentences=MIN_GATE_SENTENCES if for_gate else 1)
