import os
import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import delete, select, text
from sqlalchemy.exc import IntegrityError

from tests.store.rows import tables_of_revision
from tests.support.service import TOLMACH
from tolmach.store.errors import SetupError
from tolmach.store.models import models
from tolmach.store.sql import schema
from tolmach.store.tables import Corpus, DocumentTask, Glossary, Job, Key, Table, Version


def test_the_migrations_build_the_declared_tables(store):
    with store.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": schema.is_declared})
        assert compare_metadata(context, Table.metadata) == []


def test_a_document_of_the_first_revision_keeps_its_warnings(empty_store):
    with tables_of_revision(empty_store, "0001") as add:
        add("keys")
        add("documents", warnings=["Line 1: Old."])
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        task = db.get(DocumentTask, "a")
    assert (task.warnings, task.warning_details, task.warning_counts, task.split) == (["Line 1: Old."], [], {}, "auto")


def test_stored_models_keep_what_was_chosen_and_give_up_an_unfinished_version_that_was_not(empty_store):
    with tables_of_revision(empty_store, "0002") as add:
        add("keys")
        add("jobs", id="waiting", recipe={})
        add("audit", action="model.promote", subject="chosen:1")
        for name in ("chosen", "gated", "unchosen"):  # each serves the unfinished first of two versions
            add("models", name=name, served_version=1)
            for number in (1, 2):
                recipe = {"gate": {"better_on": "test"}} if name == "gated" else {}
                add("jobs", id=f"{name}{number}", recipe=recipe, resolved_recipe=recipe)
                add("versions", model_name=name, number=number, job_id=f"{name}{number}", sealed=number == 2)
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        served = [(version.model_name, version.number, version.picked) for version in models.served_versions(db)]
        assert served == [("unchosen", 2, False), ("chosen", 1, False), ("gated", 1, False)]
        assert [models.get(db, name).promoted for name in ("chosen", "unchosen")] == [True, False]
        assert [db.get(Job, name).splits_validation for name in ("waiting", "gated1")] == [True, False]


def test_stored_corpora_and_versions_without_a_language_are_images(empty_store):
    with tables_of_revision(empty_store, "0003") as add:
        add("keys")
        add("jobs", recipe={}, pins={})
        add("models")
        for number, (source, target) in enumerate([("de", "en"), ("", "en"), ("", "")]):
            add("versions", number=number, source_language=source, target_language=target)
        for name, state, source in [("text", "ready", "de"), ("images", "ready", ""), ("undetected", "importing", "")]:
            add("corpora", id=name, name=name, state=state, source_language=source)
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        assert [db.get(Version, ("default", "a", number)).modality for number in range(3)] == ["text", "text", "image"]
        assert [db.get(Corpus, name).modality for name in ("text", "images", "undetected")] == ["text", "image", "text"]


def test_stored_glossaries_stay_the_teams_or_private_and_only_the_first_admin_is_the_operator(empty_store):
    scopes_by_key = {"admin": ["admin"], "deputy": ["admin"], "trainer": ["train"], "shop": ["read", "translate"]}
    with tables_of_revision(empty_store, "0004") as add:
        for key_id, scopes in scopes_by_key.items():
            add("keys", id=key_id, digest=key_id, scopes=scopes)
            add("glossaries", id=key_id, key_id=key_id)
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        assert db.scalars(select(Glossary.id).filter_by(private=True)).all() == ["shop"]
        assert db.scalars(select(Key.id).filter_by(is_operator=True)).all() == ["admin"]
        with pytest.raises(IntegrityError):  # the migration has not left foreign keys switched off
            db.execute(delete(Key))


def test_a_stored_glossary_becomes_one_table_of_one_direction(empty_store):
    languages = {"source_language": "en", "target_language": "de"}
    with tables_of_revision(empty_store, "0005") as add:
        add("keys", project="default")
        add("glossaries", project="default", entries=[["file", "Datei"], ["tree", "Baum"]], size=2, **languages)
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        glossary = db.get(Glossary, "a")
        rows = [[["file", "Datei"], []], [["tree", "Baum"], []]]
        assert glossary.tables == [{"languages": ["en", "de"], "multilingual": False, "rows": rows}]
        assert (glossary.directions, glossary.revision) == ([languages | {"size": 2}], 1)


def test_an_unmigrated_database_is_refused_until_migrated_even_twice_at_once(empty_store):
    with pytest.raises(SetupError, match="tolmach migrate"):
        schema.require_current(empty_store.database)
    url = empty_store.database.engine.url.render_as_string(hide_password=False)
    racers = [subprocess.Popen([TOLMACH, "migrate"], env=os.environ | {"TOLMACH_DATABASE_URL": url}) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    schema.require_current(empty_store.database)


def test_a_database_from_a_newer_release_is_refused(store):
    with store.transaction() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer release"):
        schema.migrate(store.database)
