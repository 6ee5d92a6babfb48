"""A job's inputs as rows: what revision 0004 makes of stored jobs, and what the rows answer."""

import pytest
from sqlalchemy import select

from tests.store.rows import create_job, do, tables_of_revision
from tolmach.api.auth import model_access
from tolmach.ml.tasks.table import RECIPE
from tolmach.store import dependents
from tolmach.store.auth import keys
from tolmach.store.errors import Conflict
from tolmach.store.jobs import inputs, jobs, parents
from tolmach.store.models import lineage
from tolmach.store.sql import schema
from tolmach.store.tables import File, Glossary, Job, JobInputRow

GATE = {
    "better_on": "new",
    "keeps": [{"corpus": "old", "max_loss": 1}, {"corpus": "val", "max_loss": 1}],
    "withstands": [{"corpus": "noisy"}, {"corpus": "new", "method": {"kind": "trained", "job": "agent"}}],
    "glossary": "terms",
}
TRAIN = {"kind": "train", "name": "m", "data": {"train": "news"}}
TUNE = {"kind": "tune", "name": "m", "base": "base:2", "data": {"train": "news", "valid": ["val", "val2"]}}
SWEEP = {"kind": "sweep", "name": "m", "search": {"training.learning_rate": {"low": 0.1, "high": 1}}}
JUDGED = {"parallel": {"method": "noisy", "judge": "judge"}}
BASES = [
    {"kind": "tune", "model": "base", "corpora": ["law", "news"]},
    {"kind": "train", "model": "root", "corpora": ["web", "law"]},
]
REPLAY = {"kind": "replay", "job": "earlier"}
OUTPUTS = {"name": "uploaded", "file": "f1"}

# Each is a recipe as release 0.1.0 stored it, with its pins and its bases.
STORED_JOBS = [
    (TRAIN, {}, []),
    (TRAIN | {"gate": None, "data": {"train": "news", "valid": None}}, {}, []),
    (
        TRAIN
        | {
            "data": {"train": [{"corpus": "web", "weight": 2}, {"corpus": "news", "weight": 1}], "valid": "val"},
            "tokenizer": {"reuse": "big"},
            "objective": {"distillation": {"teacher": "big@c1"}},
            "gate": GATE,
        },
        {"gate.glossary": "g1", "tokenizer.reuse": "big@c2", "objective.distillation.teacher": "big@c1"},
        [],
    ),
    (TRAIN | {"model": {"family": "wolf"}, "data": {"train": "bars", "valid": "more-bars"}}, {}, []),
    (TUNE, {}, []),
    (TUNE | {"harden": {}}, {"base": "base@c3"}, BASES),
    (TUNE | {"harden": None, "gate": {"better_on": "val2"}}, {"base": "base@c3"}, BASES),
    (
        TUNE
        | {
            "harden": {
                "test": "test",
                "method": {"kind": "trained", "job": "earlier"},
                "attack": {"kind": "trained", "job": "agent"},
            }
        },
        {"base": "base@c3"},
        BASES,
    ),
    (SWEEP | {"recipe": TRAIN}, {}, []),
    (SWEEP | {"recipe": TUNE | {"harden": {}}, "gate": GATE}, {"gate.glossary": "g1", "recipe.base": "base@c3"}, []),
    ({"kind": "attack", "name": "a", "model": "m", "data": {"test": "test"}, "method": {"kind": "noise"}}, {}, []),
    (
        {
            "kind": "attack",
            "name": "a",
            "model": "m:1",
            "data": {"test": "test", "train": "news", "vocabulary": ["web", "law"]},
            "method": REPLAY,
        },
        {"model": "m@c4"},
        [],
    ),
    ({"kind": "evaluate", "name": "e", "models": [OUTPUTS], "data": {"test": "test"}}, {}, []),
    (
        {
            "kind": "evaluate",
            "name": "e",
            "models": ["m", OUTPUTS, "base@c3"],
            "data": {"test": "test"},
            "rerank": {"model": "lm", "valid": "val"},
            "glossary": "terms",
        },
        {"glossary": "g1", "models.0": "m@c4", "models.2": "base@c3", "rerank.model": "lm@c5"},
        [],
    ),
    ({"kind": "evaluate", "name": "e", "models": ["m"], "data": {"test": "test"}, "search": JUDGED}, {}, []),
    (
        {
            "kind": "translate",
            "name": "t",
            "model": "m",
            "data": {"text": "mono"},
            "search": JUDGED,
            "glossary": "terms",
        },
        {"glossary": "g1"},
        [],
    ),
    ({"kind": "import", "name": "i", "file": "f2"}, {}, []),
    (
        {"kind": "import", "name": "i", "repository": "owner/model", "source_language": "de", "target_language": "en"},
        {},
        [],
    ),
]


def described(db, job):
    """Return the job's rows without their job, in an order that keeps that of each use."""
    order = JobInputRow.type, JobInputRow.use, JobInputRow.position
    rows = db.scalars(select(JobInputRow).filter_by(job_id=job.id).order_by(*order))
    return [(row.path, row.type, row.use, row.reference, row.pinned, row.name, row.checkpoint_id) for row in rows]


def test_the_migration_gives_stored_jobs_the_rows_that_new_ones_get(empty_store):
    with tables_of_revision(empty_store, "0003") as add:
        add("keys", id="admin")
        for number, (recipe, pins, bases) in enumerate(STORED_JOBS):
            add("jobs", id=str(number), key_id="admin", recipe=recipe, pins=pins, bases=bases, splits_validation=True)
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        for number, (recipe, pins, bases) in enumerate(STORED_JOBS):
            new_job = create_job(db, recipe)
            inputs.pin(db, new_job, pins)
            inputs.set_bases(db, new_job, bases)
            assert described(db, jobs.get(db, str(number))) == described(db, new_job) != [], recipe
        hardening = jobs.get(db, "5")
        assert lineage.learned_from(db, hardening) == ["news", "law", "web"]
        assert (lineage.halved_corpora(db, hardening), inputs.base_model(db, hardening)) == (["val"], "base@c3")


def test_a_name_counts_only_where_the_recipe_names_such_a_thing(store):
    with store.transaction() as db:
        create_job(db, {"kind": "evaluate", "name": "f1", "models": ["g1", "news"], "data": {"test": "test"}})
        dependents.require_file_unneeded(db, File(id="f1", name="a.txt"))
        dependents.require_glossary_unneeded(db, Glossary(id="g1", name="terms"))
        dependents.require_corpus_unneeded(db, "news")
        with pytest.raises(Conflict, match="needed by jobs"):
            dependents.require_corpus_unneeded(db, "test")


def test_a_glossary_is_needed_under_the_id_that_it_was_pinned_to(store):
    with store.transaction() as db:
        inputs.pin(db, create_job(db, TRAIN | {"gate": GATE}), {"gate.glossary": "g1"})
        dependents.require_glossary_unneeded(db, Glossary(id="g2", name="terms"))
        with pytest.raises(Conflict, match="needed by jobs"):
            dependents.require_glossary_unneeded(db, Glossary(id="g1", name="terms"))


def test_a_key_for_certain_models_sees_the_jobs_that_involve_no_other_with_their_children(store):
    key, _ = do(store, keys.create, "shop", ["train"], ["m"])
    scoring = {"kind": "evaluate", "name": "e", "models": [OUTPUTS], "data": {"test": "test"}}
    with store.transaction() as db:
        visible = [create_job(db, TRAIN), create_job(db, scoring, key.id)]
        hidden = [create_job(db, recipe) for recipe in (TUNE, TRAIN | {"name": "mm"}, scoring)]
        for group, models in [(visible, ["opponent", "m"]), (hidden, ["m"])]:
            child = RECIPE.validate_python(scoring | {"models": models})
            documents = child.model_dump(exclude_unset=True), child.resources.model_dump()
            group.append(parents.add_child(db, group[0], *documents, {}, child.inputs()))
        assert set(db.scalars(select(Job).where(model_access.visible_jobs(key)))) == set(visible)
        assert [job for job in visible + hidden if model_access.may_see_job(db, key, job)] == visible
