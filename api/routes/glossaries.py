"""Glossaries."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query
from pydantic import Field, model_validator
from sqlalchemy.orm import Session

from tolmach.api import glossary_access
from tolmach.api.access import MayTranslate, Service
from tolmach.api.shapes import Label, Limit, LongText, Offset, Page, View
from tolmach.api.translation import glossary_entries
from tolmach.ml.recipes.base import Language, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.store import glossaries
from tolmach.store.database import page
from tolmach.store.tables import Glossary

router = APIRouter(tags=["glossaries"])


class Entry(Settings):
    source: LongText
    target: LongText


class NewGlossary(Settings):
    name: Label
    """Where several of one language pair have the same name, it stands for the newest."""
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
    private: bool
    """Whether it is one key's own. If not, it is the team's, and every key may translate with it."""
    key_name: str | None
    """That key's, if it is private."""
    created_at: datetime

    @classmethod
    def of(cls, db: Session, glossary: Glossary) -> Self:
        owner = glossaries.private_to(db, glossary)
        columns = {name: getattr(glossary, name) for name in cls.model_fields.keys() - {"private", "key_name"}}
        return cls(private=owner is not None, key_name=owner.name if owner else None, **columns)


@router.post("/glossaries", status_code=201)
def add_glossary(new: NewGlossary, store: Service, key: MayTranslate) -> GlossaryView:
    """A glossary never changes. To change its terms, add another of the same name and languages."""
    languages = new.source_language, new.target_language
    listed = ((f"Entry {n:,}", own.source, own.target) for n, own in enumerate(new.entries or [], 1))
    entries = listed if new.table is None else glossary_entries.from_table(new.table, languages)
    terms = glossary_entries.checked(entries)
    with store.transaction() as db:
        return GlossaryView.of(db, glossary_access.create(db, key, new.name, languages, terms))


@router.get("/glossaries")
def list_glossaries(
    store: Service,
    key: MayTranslate,
    usable: Annotated[bool, Query(description="List instead those that this key gets by their names.")] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[GlossaryView]:
    """List those whose entries this key may read, the newest first."""
    with store.transaction() as db:
        if usable:
            named = glossary_access.current(db.scalars(glossaries.usable(key)))
            rows, total = named[offset : offset + limit], len(named)
        else:
            rows, total = page(db, glossaries.readable(key), limit, offset)
        return Page(items=[GlossaryView.of(db, row) for row in rows], total=total)


@router.get("/glossaries/{id}")
def get_glossary(id: Label, store: Service, key: MayTranslate) -> GlossaryView:
    with store.transaction() as db:
        return GlossaryView.of(db, glossary_access.read(db, key, id))


@router.get("/glossaries/{id}/entries")
def list_entries(id: Label, store: Service, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[Entry]:
    with store.transaction() as db:
        entries = glossary_access.read(db, key, id).entries
    return Page(items=[Entry(source=s, target=t) for s, t in entries[offset : offset + limit]], total=len(entries))


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: Service, key: MayTranslate) -> None:
    with store.transaction() as db:
        glossary_access.delete(db, key, id)
