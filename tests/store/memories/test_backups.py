from contextlib import closing

import pytest

from tests.store.memories.rows import add_memory, listed, made_up_entries, put
from tolmach.ml.core.memory import Entry
from tolmach.store.backups.backup import back_up
from tolmach.store.backups.restore import restore_backup
from tolmach.store.errors import SetupError
from tolmach.store.installation import Store
from tolmach.store.memories.index import StoredMemory
from tolmach.store.settings import ServiceSettings
from tolmach.store.sql import schema
from tolmach.store.sql.database import is_sqlite


def test_a_memory_restored_into_the_other_database_is_searched_and_written_as_before(
    store, postgres, migrated_postgres, tmp_path
):
    filling = made_up_entries(100)
    memory, sources = add_memory(store, filling=filling), [f"{entry.source} w1" for entry in filling]
    back_up(store, tmp_path / "backup.zip", ())
    with pytest.raises(SetupError, match="database is in use"):
        restore_backup(store, tmp_path / "backup.zip")

    with store.snapshot() as db:
        url = postgres.new_database(template=migrated_postgres) if is_sqlite(db) else None
    restored = Store(ServiceSettings(home=tmp_path / "restored", database_url=url))
    with closing(restored.database):
        schema.migrate(restored.database)
        restore_backup(restored, tmp_path / "backup.zip")
        before, after = StoredMemory(store, memory.id), StoredMemory(restored, memory.id)
        assert after.similar_entries(sources) == before.similar_entries(sources)
        put(restored, memory, [Entry("A new entry", "Neu"), Entry(filling[0].source, "corrected")])
        assert len(listed(restored, memory)) == 101
        assert after.similar_entries(["A new one"]) == [[Entry("A new entry", "Neu")]]
