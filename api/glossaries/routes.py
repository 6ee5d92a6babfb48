"""Glossaries."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request
from pydantic import Field, model_validator
from sqlalchemy.orm import Session

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.files.routes import RAW_BODY, refuse_form
from tolmach.api.glossaries import service as glossary_access
from tolmach.api.http.schemas import Label, Limit, LongText, Offset, Page, View
from tolmach.api.translation.batching import Caller
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import Language, Settings
from tolmach.ml.data.corpora import glossaries as reading
from tolmach.ml.data.corpora.options import ReadingOptions
from tolmach.store import glossaries
from tolmach.store.installation import Store
from tolmach.store.sql.database import page
from tolmach.store.tables import Glossary, Key

router = APIRouter(tags=["glossaries"])


class Entry(Settings):
    source: LongText
    target: LongText


class GlossaryName(Settings):
    name: Label
    """Where several of one language pair have the same name, it stands for the newest."""
    source_language: Language
    target_language: Language

    @property
    def languages(self) -> LanguagePair:
        return LanguagePair(source=self.source_language, target=self.target_language)


class NewGlossary(GlossaryName):
    entries: list[Entry] | None = Field(None, max_length=reading.MAX_ENTRIES)
    table: LongText | None = None
    """In place of `entries`: the text of a TSV or CSV file, with a term and its translation on each line."""
    options: ReadingOptions | None = None
    """How to read the `table`."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.entries is None) == (self.table is None):
            raise field_error("Give 'entries' or a 'table'.")
        if self.options and self.table is None:
            raise field_error("Only a 'table' has 'options'. Leave them out.")
        return self


class GlossaryUpload(ReadingOptions, GlossaryName):
    file_name: Label = "The file"
    """For messages, and its ending may tell the format."""

    @property
    def options(self) -> ReadingOptions:
        return ReadingOptions(**{name: getattr(self, name) for name in ReadingOptions.model_fields})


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


class AddedGlossary(GlossaryView):
    warnings: list[str]
    """What was guessed or left out when its file was read."""


@router.post("/glossaries", status_code=201)
async def add_glossary(
    new: NewGlossary, request: Request, service: TranslationServiceDep, key: MayTranslate
) -> AddedGlossary:
    """A glossary never changes. To change its terms, add another of the same name and languages."""

    def work(_: Caller) -> AddedGlossary:
        if new.table is not None:
            return _add(service.store, key, new, *reading.read_glossary_text(new.table, new.languages, new.options))
        entries = (reading.GlossaryEntry(n, entry.source, entry.target) for n, entry in enumerate(new.entries or [], 1))
        return _add(service.store, key, new, reading.checked_terms(entries), [])

    return await service.run_uncharged(key, request, len(await request.body()), work)


@router.post("/glossaries/upload", status_code=201, openapi_extra={"requestBody": RAW_BODY})
async def upload_glossary(
    new: Annotated[GlossaryUpload, Query()], request: Request, service: TranslationServiceDep, key: MayTranslate
) -> AddedGlossary:
    """Add a glossary from the body, which is a file in any format of a corpus that holds both languages."""
    refuse_form(request)
    content = await request.body()

    def work(_: Caller) -> AddedGlossary:
        return _add(service.store, key, new, *reading.read_glossary(content, new.file_name, new.languages, new.options))

    return await service.run_uncharged(key, request, len(content), work)


def _add(store: Store, key: Key, new: GlossaryName, terms: dict[str, str], warnings: list[str]) -> AddedGlossary:
    with store.transaction() as db:
        glossary = glossary_access.create(db, key, new.name, (new.source_language, new.target_language), terms)
        return AddedGlossary(**dict(GlossaryView.of(db, glossary)), warnings=warnings)


@router.get("/glossaries")
def list_glossaries(
    store: StoreDep,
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
def get_glossary(id: Label, store: StoreDep, key: MayTranslate) -> GlossaryView:
    with store.transaction() as db:
        return GlossaryView.of(db, glossary_access.read(db, key, id))


@router.get("/glossaries/{id}/entries")
def list_entries(id: Label, store: StoreDep, key: MayTranslate, limit: Limit = 100, offset: Offset = 0) -> Page[Entry]:
    with store.transaction() as db:
        entries = glossary_access.read(db, key, id).entries
    return Page(items=[Entry(source=s, target=t) for s, t in entries[offset : offset + limit]], total=len(entries))


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: StoreDep, key: MayTranslate) -> None:
    with store.transaction() as db:
        glossary_access.delete(db, key, id)
