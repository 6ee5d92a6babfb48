from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from tests.store.rows import create_job, do, queue_job
from tolmach.store.errors import Conflict, NotFound
from tolmach.store.jobs import jobs
from tolmach.store.models import checkpoints, models
from tolmach.store.tables import Checkpoint


@pytest.fixture
def job_id(store):
    job_id = queue_job(store)
    with store.transaction() as db:
        models.add_version(db, jobs.get(db, job_id), [("de", "en")])
    return job_id


def with_job(store, job_id, action, *arguments):
    with store.transaction() as db:
        return action(db, jobs.lock(db, job_id), *arguments)


def save(store, job_id, step, key, best=False, **columns):
    columns = {"attempt": 1, "averaged": False, "weights_sha256": ""} | columns
    row = Checkpoint(job_id=job_id, step=step, storage_key=key, **columns)
    with_job(store, job_id, checkpoints.add, row, best)
    return row.id


def test_a_checkpoint_keeps_its_id_when_a_later_attempt_scores_it_and_its_old_folder_goes(store, job_id):
    unscored = save(store, job_id, 5, "first")
    for _ in range(2):  # as after a commit whose answer was lost
        save(store, job_id, 5, "second", best=True, attempt=2, score=7)
    (scored,) = do(store, checkpoints.in_use, job_id)
    assert (scored.id, scored.score, scored.best) == (unscored, 7, True)
    assert with_job(store, job_id, checkpoints.mark_surplus, ["first"]) == ["first"]
    assert save(store, job_id, 5, "mean", averaged=True) != unscored


def test_pruning_spares_what_a_version_a_job_or_a_client_uses(store, job_id):
    ids = {key: save(store, job_id, step, key, key == "best") for step, key in enumerate(["best", "pin", "asked", "x"])}
    do(store, create_job, {"kind": "tune", "name": "n", "base": f"m@{ids['pin']}", "data": {"train": "c"}})
    do(store, checkpoints.resolve_for_serving, f"m@{ids['asked']}")
    assert with_job(store, job_id, checkpoints.mark_surplus, list(ids)) == ["x"]
    assert do(store, checkpoints.in_use, job_id) == []
    with pytest.raises(NotFound, match="pruned"):
        do(store, checkpoints.resolve_for_serving, f"m@{ids['x']}")

    with store.transaction() as db:
        db.execute(update(Checkpoint).values(served_at=datetime.now(UTC) - checkpoints.KEPT_AFTER_SERVING))
    assert do(store, checkpoints.delete_surplus) == ["asked"]


def test_a_request_whose_checkpoint_is_pruned_under_it_gets_the_new_best(store, job_id, monkeypatch):
    save(store, job_id, 1, "old", best=True)
    resolve = models.resolve

    def overtaken(db, reference):
        model = resolve(db, reference)
        if model.checkpoint.storage_key == "old":
            save(store, job_id, 2, "new", best=True)
            assert with_job(store, job_id, checkpoints.mark_surplus, ["old"]) == ["old"]
        return model

    monkeypatch.setattr(models, "resolve", overtaken)
    assert do(store, checkpoints.resolve_for_serving, "m").checkpoint.storage_key == "new"


def test_a_version_whose_only_scored_checkpoint_is_damaged_serves_nothing(store, job_id):
    save(store, job_id, 1, "damaged", best=True, score=1)
    with_job(store, job_id, checkpoints.choose_best, None)
    assert with_job(store, job_id, checkpoints.mark_surplus, ["damaged"]) == ["damaged"]
    with pytest.raises(Conflict, match="no checkpoint to serve") as refusal:
        do(store, checkpoints.resolve_for_serving, "m")
    assert [(link.kind, link.id) for link in refusal.value.links] == [("job", job_id)]
