"""A model as one archive."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fastapi import APIRouter, HTTPException
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from tolmach.api.auth.dependencies import MayRead, StoreDep
from tolmach.api.http.schemas import Label
from tolmach.api.translation.cache import reading_checkpoint
from tolmach.ml.core.errors import InputError
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint
from tolmach.store import corpora
from tolmach.store.artifacts import DRAFT_PREFIX
from tolmach.store.auth import audit
from tolmach.store.model import checkpoints, lineage, models

router = APIRouter(tags=["models"])

_ZIP = "application/zip"


@router.get("/models/{name}/export", response_class=StreamingResponse, responses={200: {"content": {_ZIP: {}}}})
def export_model(name: Label, store: StoreDep, key: MayRead) -> StreamingResponse:
    """`name` may be `news`, `news:3` or `news@ID`."""
    from tolmach.ml.serving.export import export  # it loads torch

    with store.transaction() as db:
        found = checkpoints.serve(db, name)
        history = {"Training, the latest first": _training(db, found), "Gate": found.version.gate}
    # On the artifacts' disk, which has room for models. The open file outlives its name, and leaves no trace.
    with tempfile.TemporaryDirectory(dir=store.artifacts.root, prefix=f"{DRAFT_PREFIX}export-") as scratch:
        path = Path(scratch, "model.zip")
        try:
            with reading_checkpoint(store, found):
                export(Checkpoint(store.artifacts.path(found.checkpoint.storage_key)), found.label, history, path)
        except InputError as error:  # no fault of the request
            raise HTTPException(500, str(error)) from None
        with store.transaction() as db:
            audit.note(db, key, "model.export", found.label)
        headers = {
            "Content-Disposition": f'attachment; filename="{found.version.model_name}-{found.version.number}.zip"',
            "Content-Length": str(path.stat().st_size),
        }
        return StreamingResponse(_chunks(path.open("rb")), headers=headers, media_type=_ZIP)


def _training(db: Session, found: models.ResolvedModel) -> list[dict[str, object]]:
    return [
        {
            "job": maker["kind"],
            "model": maker["model"],
            "pairs": {name: corpora.get(db, name).size for name in maker["corpora"]},
        }
        for maker in lineage.makers(db, found.checkpoint)
    ]


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk
