"""Glossaries."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from tolmach.api.access import MayTranslate, Service
from tolmach.api.shapes import Label, Limit, LongText, Offset, Page, View
from tolmach.api.translation import glossary_entries
from tolmach.ml.recipes.base import Language, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.store import glossaries
from tolmach.store.database import page

router = APIRouter(tags=["glossaries"])


class Entry(Settings):
    source: LongText
    target: LongText


class NewGlossary(Settings):
    name: Label
    """Where several have one name, it stands for the newest."""
    source_language: Language
    target_language: Language
    entries: list[Entry] | None = Field(None, max_length=glossary_entries.MAX_ENTRIES)
    table: LongText | None = None
    """In place of `entries`: the text of a TSV or CSV file, with a term and its translation on each line."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.entries is None) == (self.table is None):
            raise mistake("Give 'entries' or a 'table'.")
        return self


class GlossaryView(View):
    id: str
    name: str
    source_language: str
    target_language: str
    size: int
    created_at: datetime


@router.post("/glossaries", status_code=201)
def add_glossary(new: NewGlossary, store: Service, key: MayTranslate) -> GlossaryView:
    """A glossary never changes. To change its terms, add another of the same name."""
    languages = new.source_language, new.target_language
    listed = ((f"Entry {n:,}", own.source, own.target) for n, own in enumerate(new.entries or [], 1))
    entries = listed if new.table is None else glossary_entries.from_table(new.table, languages)
    with store.transaction() as db:
        return GlossaryView.model_validate(glossary_entries.create(db, key, new.name, languages, entries))


@router.get("/glossaries")
def list_glossaries(store: Service, _: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[GlossaryView]:
    """The newest first."""
    with store.transaction() as db:
        rows, total = page(db, glossaries.NEWEST_FIRST, limit, offset)
    return Page(items=[GlossaryView.model_validate(row) for row in rows], total=total)


@router.get("/glossaries/{id}")
def get_glossary(id: Label, store: Service, key: MayTranslate) -> GlossaryView:
    with store.transaction() as db:
        return GlossaryView.model_validate(glossaries.get(db, id, key))


@router.get("/glossaries/{id}/entries")
def list_entries(id: Label, store: Service, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[Entry]:
    with store.transaction() as db:
        entries = glossaries.get(db, id, key).entries
    return Page(items=[Entry(source=s, target=t) for s, t in entries[offset : offset + limit]], total=len(entries))


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: Service, key: MayTranslate) -> None:
    with store.transaction() as db:
        glossary_entries.delete(db, key, id)
