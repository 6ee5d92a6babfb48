import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.store.rows import LONG, add_worker, create_job, do, queue_job
from tolmach.scheduler import queue
from tolmach.store import corpora, deletion, trash
from tolmach.store.jobs import attempts, jobs
from tolmach.store.models import checkpoints
from tolmach.store.tables import Checkpoint, File
from tolmach.workers.garbage_collection import collect

LONG_AGO = datetime.now(UTC) - timedelta(days=8)


def put(store, key, old=False):
    (path := store.artifacts.path(key)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x")
    if old:
        os.utime(path, (LONG_AGO.timestamp(),) * 2)


def left(store):
    root = store.artifacts.root
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


def test_abandoned_uploads_go_but_not_what_the_database_has_never_heard_of(store):
    with store.transaction() as db:
        for name, age in {"old": {"created_at": LONG_AGO}, "used": {"created_at": LONG_AGO}, "new": {}}.items():
            db.add(File(id=name, name=name, bytes=1, sha256="", storage_key=f"files/{name}", **age))
            put(store, f"files/{name}")
        corpora.create(db, "c", ["used"], "de", "en")
        trash.add(db, ["jobs/deleted"])  # as if the API had died after the commit
    for key in (".passing-stale", ".Trash-1000", "jobs/foreign/1/log.txt", "jobs/deleted/1/log.txt"):
        put(store, key, old=True)
    put(store, ".passing-live")
    collect(store)
    assert left(store) == {"files/used", "files/new", ".passing-live", ".Trash-1000", "jobs/foreign/1/log.txt"}


def test_an_ended_attempt_keeps_only_what_was_recorded_and_a_running_one_everything(store):
    add_worker(store, "w", cpu_slots=2)
    ended, running = queue_job(store), queue_job(store)
    for job_id in (ended, running):
        do(store, queue.claim, "w", LONG)
        for name in ("log.txt", "scratch/a", "checkpoints/step-1/w", "checkpoints/step-2/w", "artifacts/.a.draft/w"):
            put(store, f"jobs/{job_id}/1/{name}")
    with store.transaction() as db:
        columns = {"attempt": 1, "step": 1, "averaged": False, "weights_sha256": ""}
        saved = Checkpoint(job_id=ended, storage_key=f"jobs/{ended}/1/checkpoints/step-1", **columns)
        checkpoints.add(db, job := jobs.lock(db, ended), saved, best=False)
        user = create_job(db, {"kind": "tune", "name": "n", "base": f"m@{saved.id}", "data": {"train": "c"}})
        checkpoints.mark_surplus(db, job, [saved.storage_key])
        attempts.finish(db, job, "failed")
    kept = {key for key in left(store) if running in key} | {f"jobs/{ended}/1/log.txt", f"{saved.storage_key}/w"}
    collect(store)
    assert (left(store), do(store, checkpoints.delete_surplus)) == (kept, [])

    for action in (jobs.cancel, deletion.delete_job):
        do(store, action, user.id)
    assert do(store, checkpoints.delete_surplus) == [saved.storage_key]


@pytest.mark.parametrize("key", ["", ".", "..", "/etc", "//etc", "jobs/../../a"])
def test_no_key_leads_out_of_the_artifacts(store, key):
    with pytest.raises(ValueError, match="leads out"):
        store.artifacts.path(key)
