"""Parents on bare rows, with the test playing their children. Each pass is like one after a restart."""

from datetime import UTC, datetime

from tests.store.rows import do
from tolmach.ml.tasks.table import RECIPE
from tolmach.store.jobs import history, jobs, parents
from tolmach.store.models import checkpoints, models
from tolmach.store.tables import Checkpoint, Key
from tolmach.workers.parents import advance_parents


def _damage(clean, attacked):
    scores = {"clean": clean, "attacked": attacked, "corpus_decrease": 1 - attacked / clean}
    error_rates = {"clean": 100 - clean, "attacked": 100 - attacked, "corpus_decrease": 0.1}
    return {name: {"bleu": bleu, "wer": error_rates[name]} for name, bleu in scores.items()}


class Stage:
    def __init__(self, installation):
        self.store = installation

    def add(self, document, score=None):
        """A parent, which has done its own work if it has a score."""
        recipe = RECIPE.validate_python(document)
        with self.store.transaction() as db:
            documents = recipe.model_dump(exclude_unset=True), recipe.resources.model_dump()
            job = jobs.create(db, *documents, db.get(Key, "admin"), None, recipe.inputs())
            models.add_version(db, job, [("de", "en")])
            parents.begin(job)
            if score is not None:
                self._save(db, job, score)
                job.result = {"updates": 7}
        return job.id

    def step(self, job_id):
        """The job and its children."""
        advance_parents(self.store)
        job = do(self.store, jobs.get, job_id)
        return job, sorted(do(self.store, jobs.children, job), key=lambda child: child.role.get("trial", 0))

    def play(self, child, state, curve=(), **columns):
        with self.store.transaction() as db:
            job = jobs.lock(db, child.id)
            for step, score in enumerate(curve, 1):
                history.add_metrics(db, job, step, {"valid/bleu": score}, datetime.now(UTC))
            if curve:
                self._save(db, job, max(curve))
            for name, value in (columns | {"state": state}).items():
                setattr(job, name, value)

    def judge(self, child, served, candidate, p_value):
        """Let an evaluation succeed with these scores, under every metric."""
        uncertainty = {"interval": [0, 100], "signature": ""}
        test = {"difference": candidate - served, "p_value": p_value, "significant": p_value < 0.05}
        systems = [
            {
                "name": "m",
                "scores": dict.fromkeys(["bleu", "ter", "cer"], score | uncertainty),
                "by_length": [],
                "warnings": [],
            }
            for score in ({"score": served}, {"score": candidate} | test)
        ]
        corpus = {"sentences": 60, "left_out": {"trained_on": 40}, "source_language": "de", "target_language": "en"}
        self.play(child, "succeeded", result=corpus | {"systems": systems})

    def attacked(self, child, clean, attacked, served=None):
        """Let an attack succeed with these scores. `served` is the clean and the attacked one through the pipeline."""
        rest = {
            "model": child.recipe["model"],
            "method": child.recipe["method"]["kind"],
            "engine": "pytorch",
            "space": "text",
            "sentences": 60,
            "left_out": {},
            "source_chrf": 90,
            "relative_decrease": 0.1,
            "edit_rate": 0.1,
            "success_rate": 0.5,
            "success_rate_without_references": 0.5,
            "queries_per_sentence": 1,
            "p_value": {"bleu": 0.01},
            "spread": {"source_chrf": None, "relative_decrease": None},
            "worst": [],
            "warnings": [],
            "served": served and _damage(*served),
        }
        self.play(child, "succeeded", result=_damage(clean, attacked) | rest)

    def compared(self, child):
        return [do(self.store, models.resolve, name).label for name in child.recipe["models"]]

    def served(self, name="m"):
        return do(self.store, models.get, name).served_version

    def _save(self, db, job, score):
        facts = {"attempt": 1, "step": 1, "averaged": False, "weights_sha256": "", "storage_key": job.id}
        checkpoints.add(db, job, Checkpoint(job_id=job.id, score=score, **facts), best=True)
