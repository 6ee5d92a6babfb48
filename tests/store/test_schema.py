import os
import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from tests.support.service import TOLMACH
from tolmach.store import schema
from tolmach.store.errors import SetupError
from tolmach.store.tables import Table


def test_the_migrations_build_the_declared_tables(store):
    with store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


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
