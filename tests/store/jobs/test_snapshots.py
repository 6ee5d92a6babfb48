"""What becomes of a job's snapshot of a memory when the job can no longer run."""

from tolmach.ml.tasks.table import RECIPE
from tolmach.store import trash
from tolmach.store.jobs import jobs, snapshots
from tolmach.store.memories import memories
from tolmach.store.tables import Key, TranslationMemory


def add_discarded_job(store, memory):
    """Add a job that has ended at its gate and has lost its version. Return the folder of its snapshot."""
    gate = {"better_on": "test", "memory": memory}
    recipe = RECIPE.validate_python({"kind": "train", "name": "m", "data": {"train": "train"}, "gate": gate})
    with store.transaction() as db:
        documents = recipe.model_dump(exclude_unset=True), recipe.resources.model_dump()
        job = jobs.create(db, *documents, db.get(Key, "admin"), None, recipe.inputs())
        job.state, job.discarded = "cancelled", True
    folder = store.artifacts.path(snapshots.snapshot_key(job))
    folder.mkdir(parents=True)
    return folder


def test_deleting_a_memory_removes_its_snapshots_and_no_others(store):
    deleted, other = add_discarded_job(store, "deleted"), add_discarded_job(store, "other")
    with store.transaction() as db:
        db.add(TranslationMemory(name="deleted", source_language="de", target_language="en"))
    with store.transaction() as db:
        memories.begin_deletion(db, memories.get(db, "deleted"))
    trash.sweep(store)
    assert (deleted.parent.exists(), other.exists()) == (False, True)
