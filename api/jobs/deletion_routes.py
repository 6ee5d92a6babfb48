"""Deleting files, corpora, jobs, checkpoints and models. Nothing is deleted while something depends on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel
from sqlalchemy.orm import Session

from tolmach.api.auth import model_access
from tolmach.api.auth.dependencies import MayTrain, StoreDep
from tolmach.api.http.schemas import MAX_INTEGER, Label
from tolmach.api.jobs import dependents
from tolmach.store import corpora, deletion, freeing, trash
from tolmach.store.auth import audit
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.sql.database import advisory_lock
from tolmach.store.tables import File, Key

router = APIRouter()


class FreedCheckpoints(BaseModel):
    deleted: int
    kept: int
    """Those that a version stands for, or that are still needed."""


@router.delete("/files/{id}", status_code=204, tags=["files"])
def delete_file(id: Label, store: StoreDep, key: MayTrain) -> None:
    """A corpus that is ready no longer needs its files."""
    with _deletion(store, key, "file.delete", id) as db:
        if (file := db.get(File, id)) is None:
            raise NotFound(f"There is no file with the id {id!r}. `tolmach files` lists them.")
        dependents.require_file_unneeded(db, file)
        deletion.delete_file(db, file)


@router.delete("/corpora/{name}", status_code=204, tags=["corpora"])
def delete_corpus(name: Label, store: StoreDep, key: MayTrain) -> None:
    """With those of its uploads that nothing else uses. Its name is then free."""
    with _deletion(store, key, "corpus.delete", name) as db:
        corpus = corpora.get(db, name)
        dependents.require_corpus_unneeded(db, name)
        deletion.delete_corpus(db, corpus)


@router.delete("/jobs/{id}", status_code=204, tags=["jobs"])
def delete_job(id: Label, store: StoreDep, key: MayTrain) -> None:
    """One that has ended, with its children, curves, logs and artifacts. A trial or a control can go by itself."""
    with _deletion(store, key, "job.delete", id) as db:
        dependents.require_job_unneeded(db, id)
        deletion.delete_job(db, id)


@router.delete("/jobs/{id}/checkpoints", tags=["jobs"])
def free_checkpoints(id: Label, store: StoreDep, key: MayTrain) -> FreedCheckpoints:
    """Those of a job, its trials and its controls that no version stands for. Curves, logs and results stay."""
    with _deletion(store, key, "job.free", id) as db:
        freed = freeing.free_checkpoints(db, id)
    return FreedCheckpoints(**freed._asdict())


@router.delete("/models/{name}/versions/{version}", status_code=204, tags=["models"])
def delete_version(
    name: Label, version: Annotated[int, Path(ge=1, le=MAX_INTEGER)], store: StoreDep, key: MayTrain
) -> None:
    """One that is not served, with all its checkpoints. Its job keeps its curves and its log."""
    with _deletion(store, key, "model.delete", f"{name}:{version}") as db:
        dependents.require_versions_unneeded(db, name, version)
        deletion.delete_versions(db, name, version)


@router.delete("/models/{name}", status_code=204, tags=["models"])
def delete_model(name: Label, store: StoreDep, key: MayTrain) -> None:
    """All its versions, even the served one."""
    with _deletion(store, key, "model.delete", name) as db:
        dependents.require_versions_unneeded(db, name, None)
        deletion.delete_versions(db, name, None)


@contextmanager
def _deletion(store: Store, key: Key, action: audit.Action, subject: str) -> Iterator[Session]:
    with store.transaction() as db:
        advisory_lock(db, "pins")  # or a submission could name it this moment
        with model_access.hiding_others(db, key):
            yield db
        audit.note(db, key, action, subject)
    trash.sweep(store)
