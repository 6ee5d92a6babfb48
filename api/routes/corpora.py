"""Corpora and their examples."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter
from pydantic import model_validator
from sqlalchemy import select

from tolmach.api.access import MayRead, MayTrain, Service
from tolmach.api.documents import Label, Limit, Offset, Page, View
from tolmach.ml.corpora import stored
from tolmach.ml.corpora.importing import MAX_REFERENCES, ImportReport
from tolmach.ml.corpora.lengths import Lengths, lengths
from tolmach.ml.recipes.base import Language, Name, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.store import corpora
from tolmach.store.database import page
from tolmach.store.tables import Corpus, CorpusState

router = APIRouter(tags=["corpora"])


class NewCorpus(Settings):
    name: Name
    files: list[Label]
    """The ids of uploads, aligned line by line: the source, the target, and any further references."""
    source_language: Language
    target_language: Language | None = None
    """Without it, one file is monolingual text."""

    @model_validator(mode="after")
    def _files_fit_languages(self) -> Self:
        if self.target_language is None and len(self.files) != 1:
            raise mistake(f"Give a target_language, or one file of monolingual text; got {len(self.files)} files.")
        if self.target_language and not 2 <= len(self.files) <= 1 + MAX_REFERENCES:
            raise mistake(
                f"Give two files, the source and then the target, and at most {MAX_REFERENCES - 1} further "
                f"references; got {len(self.files)}."
            )
        return self


class CorpusView(View):
    name: str
    state: CorpusState
    size: int | None
    source_language: str
    target_language: str | None
    job_id: str | None
    report: ImportReport | None
    error: str | None
    created_at: datetime


class ExampleView(View):
    line: int
    source: str
    target: str
    other_targets: list[str]


@router.post("/corpora", status_code=202)
def add_corpus(new: NewCorpus, store: Service, _: MayTrain) -> CorpusView:
    """Start importing uploaded files. The name of a failed import can be used again."""
    with store.transaction() as db:
        corpus = corpora.create(db, new.name, new.files, new.source_language, new.target_language)
    store.wake_ups.send("short")
    return CorpusView.model_validate(corpus)


@router.get("/corpora")
def list_corpora(store: Service, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[CorpusView]:
    with store.transaction() as db:
        rows, total = page(db, select(Corpus).order_by(Corpus.name), limit, offset)
    return Page(items=[CorpusView.model_validate(row) for row in rows], total=total)


@router.get("/corpora/{name}")
def get_corpus(name: Label, store: Service, _: MayRead) -> CorpusView:
    with store.transaction() as db:
        return CorpusView.model_validate(corpora.get(db, name))


@router.get("/corpora/{name}/examples")
def list_examples(name: Label, store: Service, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[ExampleView]:
    with store.transaction() as db:
        corpus = stored.Corpus(corpora.folder(db, name, store.artifacts))
    return Page(items=[ExampleView.model_validate(e) for e in corpus.read(offset, limit)], total=len(corpus))


@router.get("/corpora/{name}/lengths")
def get_lengths(name: Label, store: Service, _: MayRead) -> Lengths:
    """Histograms of an even sample. Bin N holds the lengths from N times `bin_width`, and the last all the rest."""
    with store.transaction() as db:
        folder = corpora.folder(db, name, store.artifacts)
    return lengths(stored.Corpus(folder))
