"""An API in the test's own process, with a model, and with workers that act only when they are told to."""

import threading
from contextlib import closing

import pytest

from tests.api.in_process import add_model
from tests.api.isolation import installation
from tests.support import web
from tolmach import Client
from tolmach.store.installation import Store
from tolmach.store.settings import ServiceSettings
from tolmach.workers.memory_imports import import_next_memory

DE_EN = {"source_language": "de", "target_language": "en"}


class Api:
    """The installation as its operator meets it."""

    def __init__(self, running):
        self.installation, self.store = running, running.store
        self.url = str(running.http.base_url).rstrip("/")
        self.client = Client(self.url, running.operator_key)
        self.http = self.http_with(running.operator_key)

    def http_with(self, secret):
        return web.client(base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {secret}"})

    def client_with(self, *scopes, name="client", **settings):
        return Client(self.url, self.client.create_key(name, scopes, **settings)["key"])

    def add_memory(self, name, entries=(), **languages):
        self.client.add_memory(name, **DE_EN | languages)
        self.client.add_entries(name, entries)

    def upload(self, content, name="pairs.tsv"):
        return self.http.post("/files", params={"name": name}, content=content).json()["id"]

    def add_corpus(self, name, content, **languages):
        self.http.post("/corpora", json={"name": name, "files": [self.upload(content)], **DE_EN | languages})
        self.installation.work()

    def run_import(self, shutting_down=None):
        return import_next_memory(self.store, shutting_down or threading.Event())

    def pairs(self, name):
        return {entry["source"]: entry["target"] for entry in self.client.entries(name)}

    def translation(self, text, client=None, model="toy", **options):
        return (client or self.client).translate(model, text, **options)["translations"][0]


@pytest.fixture(scope="package", params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def running_api(request, tmp_path_factory, toy_checkpoint):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    store = Store(ServiceSettings(home=tmp_path_factory.mktemp("memories"), database_url=url))
    with closing(store.database), installation.running(store) as running:
        add_model(store, "toy", toy_checkpoint)
        add_model(store, "portuguese", toy_checkpoint, ("de", "pt"))
        running.save()
        yield Api(running)


@pytest.fixture
def api(running_api):
    """An installation with the models `toy` and `portuguese`, which is put back as it was after the test."""
    yield running_api
    running_api.installation.restore()
