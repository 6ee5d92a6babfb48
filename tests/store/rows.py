"""Jobs, documents and workers as bare rows."""

from contextlib import contextmanager
from datetime import UTC, datetime

from alembic import command
from sqlalchemy import MetaData

from tolmach.ml.tasks.recipe import ResourceSettings
from tolmach.store.auth import keys
from tolmach.store.job import jobs, workers
from tolmach.store.sql import schema
from tolmach.store.tables import DocumentTask, Key, Worker

LONG, EXPIRED = 600, -1  # leases, in seconds


def do(store, action, *arguments, **options):
    with store.transaction() as db:
        return action(db, *arguments, **options)


@contextmanager
def tables_of_revision(empty_store, revision):
    """Migrate to an earlier revision, and yield a function that adds a row, with fillers for what it is not given."""
    fillers = {str: "a", int: 1, float: 1.0, bool: False, datetime: datetime.now(UTC), object: []}
    with empty_store.database.engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), revision)
        metadata = MetaData()
        metadata.reflect(connection)

        def add(table_name, **values):
            table = metadata.tables[table_name]
            row = {column.name: fillers[column.type.python_type] for column in table.columns if not column.nullable}
            connection.execute(table.insert().values(row | values))

        yield add


def queue_job(store, **resources):
    with store.transaction() as db:
        wanted = ResourceSettings(**resources).model_dump()
        return jobs.create(db, {"kind": "train", "name": "m"}, wanted, db.get(Key, "admin"), None).id


def add_document(store, key_id, **values):
    languages = {"source_language": "de", "target_language": "en"}
    task = DocumentTask(
        name="a.txt", model="m", characters=1, key_id=key_id, secret_digest=keys.digest("secret"), **languages, **values
    )
    with store.transaction() as db:
        db.add(task)
    return task


def add_worker(store, name, gpus=(), cpu_slots=1, host=None, address="192.0.2.1", lease=LONG, **more):
    devices = [{"id": gpu, "name": None, "memory_mb": None} for gpu in gpus]
    worker = Worker(id=name, name=name, host=host or name, address=address, gpus=devices, cpu_slots=cpu_slots, **more)
    do(store, workers.announce, worker, lease)
    return worker
