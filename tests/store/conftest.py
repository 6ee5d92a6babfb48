import pytest

from tolmach.store import keys, schema
from tolmach.store.installation import Store
from tolmach.store.settings import Settings


@pytest.fixture(params=["sqlite", "postgres"])
def empty_store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    store = Store(Settings(home=tmp_path, database_url=url))
    yield store
    store.database.engine.dispose()


@pytest.fixture
def store(empty_store):
    schema.migrate(empty_store.database)
    with empty_store.transaction() as db:
        keys.install_operator_key(db, empty_store.settings)
    return empty_store
