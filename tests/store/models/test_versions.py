"""Which version a name serves, which model is a pair's default, and versions that users pick."""

import pytest

from tests.store.rows import create_job, do
from tolmach.api.translation.selection import ModelChoice, select_model
from tolmach.store import deletion, dependents
from tolmach.store.errors import Conflict
from tolmach.store.jobs import jobs
from tolmach.store.models import checkpoints, models
from tolmach.store.tables import Checkpoint, Key


def start(store, name, source="de", **recipe):
    """Add a job that was cancelled with two checkpoints, of which the second is the best."""
    with store.transaction() as db:
        document = {"kind": "train", "name": name, "data": {"train": "learned"}} | recipe
        job = create_job(db, document)
        models.add_version(db, job, [(source, "en")])
        for step in (3, 6):
            columns = {"attempt": 1, "averaged": False, "weights_sha256": "", "storage_key": f"{job.id}/{step}"}
            checkpoints.add(db, job, Checkpoint(job_id=job.id, step=step, score=step, **columns), best=True)
        job.state = "cancelled"
    return job


def finish(store, job):
    with store.transaction() as db:
        jobs.get(db, job.id).state = "succeeded"
        models.seal(db, job)


def default(store):
    return do(store, select_model, None, ModelChoice(source="de", target="en")).reference


def served(store):
    return do(store, models.get, "m").served_version


def pick(store, job):
    first = do(store, checkpoints.in_use, job.id)[0]
    with store.transaction() as db:
        return models.add_picked_version(db, checkpoints.pin(db, f"m@{first.id}"))


@pytest.mark.parametrize("source", ["de", "de-DE"])
def test_a_finished_model_is_the_default_before_an_unfinished_one_unless_that_is_chosen(store, source):
    start(store, "cancelled")
    good = start(store, "good", source)
    assert default(store) == "cancelled"
    finish(store, good)
    assert default(store) == "good"
    do(store, models.choose_default, "cancelled")
    assert default(store) == "cancelled"


def test_an_older_model_that_finishes_later_does_not_take_the_default(store):
    slow, quick = start(store, "slow"), start(store, "quick")
    finish(store, quick)
    finish(store, slow)
    assert default(store) == "quick"


def test_the_first_finished_version_without_a_gate_replaces_an_unfinished_one(store):
    cancelled, gated, good, later = (start(store, "m", gate=gate) for gate in (None, {"better_on": "x"}, None, None))
    seen = []
    for job in (gated, good, later, cancelled):
        finish(store, job)
        seen.append(served(store))
    assert seen == [1, 3, 3, 3]


def test_an_unfinished_version_that_was_promoted_stays(store):
    start(store, "m")
    do(store, models.promote, "m", 1)
    finish(store, start(store, "m"))
    assert served(store) == 1


def test_a_picked_version_stays_with_its_checkpoint_while_the_job_goes_on_and_prunes(store):
    job = start(store, "m")
    version = pick(store, job)
    assert (version.number, pick(store, job).number, served(store)) == (2, 2, 1)
    with store.transaction() as db:
        checkpoints.choose_best(db, jobs.get(db, job.id), f"{job.id}/6")
        checkpoints.mark_surplus(db, job, [f"{job.id}/3"])
        assert checkpoints.delete_surplus(db) == []
    assert [do(store, models.resolve, f"m:{number}").checkpoint.step for number in (1, 2)] == [6, 3]
    assert do(store, models.resolve, f"m@{version.checkpoint_id}").label == "m:2"


def test_deleting_a_picked_version_leaves_the_jobs_own_whole(store):
    finish(store, job := start(store, "m"))
    do(store, deletion.delete_versions, "m", pick(store, job).number)
    assert (len(do(store, checkpoints.in_use, job.id)), do(store, jobs.get, job.id).discarded) == (2, False)


def test_a_picked_version_outlives_the_jobs_own_and_keeps_what_it_needs(store):
    finish(store, job := start(store, "m"))
    do(store, models.promote, "m", pick(store, job).number)
    do(store, deletion.delete_versions, "m", 1)
    assert [checkpoint.step for checkpoint in do(store, checkpoints.in_use, job.id)] == [3]
    for action, subject in [(deletion.delete_job, job.id), (dependents.require_corpus_unneeded, "learned")]:
        with pytest.raises(Conflict, match="m:2"):
            do(store, action, subject)
    do(store, deletion.delete_versions, "m", None)
    assert do(store, checkpoints.storage_keys) == set()
    do(store, dependents.require_corpus_unneeded, "learned")
    do(store, deletion.delete_job, job.id)


def test_deleting_a_whole_model_takes_the_checkpoints_of_its_picked_versions_too(store):
    finish(store, job := start(store, "m"))
    pick(store, job)
    do(store, deletion.delete_versions, "m", None)
    assert do(store, checkpoints.storage_keys) == set()
    do(store, dependents.require_corpus_unneeded, "learned")


def test_a_keys_model_does_not_go_with_its_last_version_either(store):
    start(store, "m", gate={"better_on": "test"})  # so that the version is not served
    with store.transaction() as db:
        db.add(Key(name="shop", digest="of the shop", scopes=["translate"], models=["m"]))
    with pytest.raises(Conflict, match="is set to get the model 'm'"):
        do(store, deletion.delete_versions, "m", 1)
