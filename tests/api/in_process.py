"""The API's parts in the test's own process, where a test can hold up their work and so decide the order of events."""

import asyncio
import shutil

from tests.store.rows import do, queue_job
from tolmach.api.glossaries import service as glossary_service
from tolmach.api.glossaries.selection import ChosenGlossary
from tolmach.ml.data.corpora.term_tables import TermRow, TermTable
from tolmach.store.auth import keys
from tolmach.store.jobs import jobs
from tolmach.store.models import checkpoints, models
from tolmach.store.tables import Checkpoint, Job

SOURCE = "Heute sieht der kleine Hund die alte Katze."


class Connection:
    """What the service uses of a request whose body has been read."""

    def __init__(self, text=""):
        self._text, self._closed, self.headers = text, asyncio.Event(), {}

    async def body(self):
        return self._text.encode()

    async def receive(self):
        await self._closed.wait()
        return {"type": "http.disconnect"}

    async def hang_up(self):
        self._closed.set()
        await settle()


async def settle():
    """Let every task run until it waits for something else than the event loop."""
    for _ in range(10):
        await asyncio.sleep(0)


def new_key(store, name, **limits):
    return do(store, keys.get, do(store, keys.create, name, ["translate"], **limits)[0].id)


def charged(store, key):
    """Return the characters that the database has for the key this month."""
    return do(store, keys.get, key.id).characters


def add_model(store, name, folder, direction=("de", "en")):
    """Serve a copy of a checkpoint under the name, as if a job had made it. Returns what the name resolves to."""
    job_id = queue_job(store)
    storage_key = f"jobs/{job_id}/1/checkpoints/step-1"
    shutil.copytree(folder, store.artifacts.path(storage_key))
    with store.transaction() as db:
        job = db.get(Job, job_id)
        job.name, job.state = name, "succeeded"
        models.add_version(db, job, [direction])
        facts = {"attempt": 1, "step": 1, "averaged": False, "weights_sha256": "", "storage_key": storage_key}
        checkpoints.add(db, jobs.get(db, job_id), Checkpoint(job_id=job_id, **facts), best=True)
    return do(store, models.resolve, name)


def terms(count):
    """Return so many different entries of a glossary."""
    return [[f"Großer Begriff{n}", f"large term {n}"] for n in range(count)]


def add_glossary(store, name, count=1, key_id="admin"):
    """Store a glossary from German to English, and return it as a request would choose it."""
    table = TermTable(languages=["de", "en"], rows=[TermRow(entry) for entry in terms(count)])
    with store.transaction() as db:
        glossary = glossary_service.create(db, keys.get(db, key_id), name, [table])
        return ChosenGlossary(glossary.id, glossary.revision, "de", "en")
