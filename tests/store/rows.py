"""Jobs, documents and workers as bare rows."""

from tolmach.ml.tasks.recipe import ResourceSettings
from tolmach.store import jobs, keys, workers
from tolmach.store.tables import DocumentTask, Key, Worker

LONG, EXPIRED = 600, -1  # leases, in seconds


def do(store, action, *arguments, **options):
    with store.transaction() as db:
        return action(db, *arguments, **options)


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
