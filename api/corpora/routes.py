"""Corpora and their examples."""

from datetime import datetime

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field
from sqlalchemy import select

from tolmach.api.auth.dependencies import MayRead, MayTrain, StoreDep
from tolmach.api.http.schemas import Label, Limit, Offset, Page, View
from tolmach.ml.core.settings import Language, Name, Settings
from tolmach.ml.data.corpora import corpus as stored
from tolmach.ml.data.corpora.export import WRITERS, ExportFormat, export
from tolmach.ml.data.corpora.lengths import Lengths, lengths
from tolmach.ml.data.corpora.options import MAX_FILES, ImportOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.store import corpora
from tolmach.store.auth import audit
from tolmach.store.sql.database import page
from tolmach.store.tables import Corpus, CorpusState

router = APIRouter(tags=["corpora"])


class NewCorpus(Settings):
    name: Name
    files: list[Label] = Field(min_length=1, max_length=MAX_FILES)
    """The ids of uploads: files that each hold both languages, or the source, the target and any further references."""
    source_language: Language | None = None
    """Without it, the language is detected."""
    target_language: Language | None = None
    """Likewise. One file of plain text has none: it is monolingual."""
    options: ImportOptions | None = None


class CorpusView(View):
    name: str
    state: CorpusState
    size: int | None
    source_language: str
    target_language: str | None
    job_id: str | None
    files: list[str] = Field(validation_alias="file_ids")
    options: ImportOptions
    report: ImportReport | None
    error: str | None
    created_at: datetime


class ExampleView(View):
    line: int
    source: str
    target: str
    other_targets: list[str]
    fields: dict[str, str]


@router.post("/corpora", status_code=202)
def add_corpus(new: NewCorpus, store: StoreDep, key: MayTrain) -> CorpusView:
    """Start importing uploaded files. The name of a failed import can be used again."""
    options = new.options.model_dump(exclude_none=True) if new.options else {}
    with store.transaction() as db:
        corpus = corpora.create(db, new.name, new.files, new.source_language or "", new.target_language, options)
        audit.note(db, key, "corpus.add", new.name)
    store.wake_ups.send("short")
    return CorpusView.model_validate(corpus)


@router.get("/corpora")
def list_corpora(store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[CorpusView]:
    with store.transaction() as db:
        rows, total = page(db, select(Corpus).order_by(Corpus.name), limit, offset)
    return Page(items=[CorpusView.model_validate(row) for row in rows], total=total)


@router.get("/corpora/{name}")
def get_corpus(name: Label, store: StoreDep, _: MayRead) -> CorpusView:
    with store.transaction() as db:
        return CorpusView.model_validate(corpora.get(db, name))


@router.get("/corpora/{name}/examples")
def list_examples(
    name: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0
) -> Page[ExampleView]:
    with store.transaction() as db:
        corpus = stored.Corpus(corpora.folder(db, name, store.artifacts))
    return Page(items=[ExampleView.model_validate(e) for e in corpus.read(offset, limit)], total=len(corpus))


@router.get(
    "/corpora/{name}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {writer.media_type: {} for writer in WRITERS.values()}}},
)
def export_corpus(name: Label, store: StoreDep, key: MayRead, format: ExportFormat = "tsv") -> StreamingResponse:
    """The corpus as a file. JSON Lines keeps every character; TSV is for spreadsheets; TMX holds no fields."""
    with store.transaction() as db:
        corpus = stored.Corpus(corpora.folder(db, name, store.artifacts))
        chunks = export(corpus, format)
        audit.note(db, key, "corpus.export", name)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(chunks, headers=headers, media_type=WRITERS[format].media_type)


@router.get("/corpora/{name}/lengths")
def get_lengths(name: Label, store: StoreDep, _: MayRead) -> Lengths:
    """Histograms of an even sample. Bin N holds the lengths from N times `bin_width`, and the last all the rest."""
    with store.transaction() as db:
        folder = corpora.folder(db, name, store.artifacts)
    return lengths(stored.Corpus(folder))
