import os
import subprocess
from datetime import UTC, datetime

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, text

from tests.support.service import TOLMACH
from tolmach.store import schema
from tolmach.store.errors import SetupError
from tolmach.store.tables import DocumentTask, Table


def test_the_migrations_build_the_declared_tables(store):
    with store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_document_of_the_first_revision_keeps_its_warnings(empty_store):
    with empty_store.database.engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0001")
        first_schema = MetaData()
        first_schema.reflect(connection)
        fillers = {str: "a", int: 1, float: 1.0, datetime: datetime.now(UTC), object: ["Line 1: Old."]}
        for name in ("keys", "documents"):
            table = first_schema.tables[name]
            row = {column.name: fillers[column.type.python_type] for column in table.columns if not column.nullable}
            connection.execute(table.insert().values(row))
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        task = db.get(DocumentTask, "a")
    assert (task.warnings, task.warning_details, task.warning_counts, task.split) == (["Line 1: Old."], [], {}, "auto")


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
