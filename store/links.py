"""How a refusal names what stands in its way, so that people recognise it and a page can link to it."""

from dataclasses import dataclass
from typing import Literal

from tolmach.store.errors import Conflict
from tolmach.store.tables import DocumentTask, Job, Key, Version


@dataclass(frozen=True)
class Link:
    """The words of a message that name one thing. `id` is the name of a corpus, a memory or a model."""

    text: str
    kind: Literal["job", "model", "corpus", "memory", "key", "document"]
    id: str

    def __str__(self) -> str:
        return self.text


class Blocked(Conflict):
    """A conflict with other things, each of which the message names with the text of a link."""

    def __init__(self, message: str, *links: Link) -> None:
        super().__init__(message)
        self.links = list(links)


def to_job(job: Job) -> Link:
    """Return a link that reads like `'news' (train job 3fa2, running)`."""
    return Link(f"{job.name!r} ({job.kind} job {job.id}, {job.state})", "job", job.id)


def to_version(version: Version) -> Link:
    """Return a link to the version's model that reads like `news:3`."""
    return Link(f"{version.model_name}:{version.number}", "model", version.model_name)


def to_corpus(name: str) -> Link:
    """Return a link that reads like `corpus 'news'`."""
    return Link(f"corpus {name!r}", "corpus", name)


def to_memory(name: str) -> Link:
    """Return a link that reads like `memory 'shop'`."""
    return Link(f"memory {name!r}", "memory", name)


def to_key(key: Key) -> Link:
    """Return a link that reads like `key 'shop' (3fa2)`."""
    return Link(f"key {key.name!r} ({key.id})", "key", key.id)


def to_document(document: DocumentTask, sender: Key) -> Link:
    """Return a link that names a document by its sender, because only that key and admins may see the file's name."""
    return Link(f"document {document.id} of the key {sender.name!r}", "document", document.id)
