"""Adding, listing, reading, editing and deleting glossaries."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.glossaries import editing, service
from tolmach.api.glossaries.schemas import (
    AddedGlossary,
    DirectionChoice,
    GlossaryEdit,
    GlossaryEntryView,
    GlossaryRow,
    GlossaryUpload,
    GlossaryView,
    NewGlossary,
    RowsEdit,
)
from tolmach.api.http.limits import FILE_AS_BODY, refuse_form
from tolmach.api.http.schemas import Label, Limit, Offset, Page, query_page, slice_page
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.ml.core.settings import Language, Text
from tolmach.ml.data.corpora.term_checks import MAX_TERM_CHARACTERS
from tolmach.store import glossaries

router = APIRouter(tags=["glossaries"])

_Search = Annotated[Text, Field(max_length=MAX_TERM_CHARACTERS)]


async def _direction_in_query(
    source_language: Annotated[Language | None, Query(description="Needed if there are several directions.")] = None,
    target_language: Annotated[Language | None, Query(description="Needed if there are several directions.")] = None,
) -> DirectionChoice:
    return DirectionChoice(source_language=source_language, target_language=target_language)


DirectionInQuery = Annotated[DirectionChoice, Depends(_direction_in_query)]


@router.post("/glossaries", status_code=201)
async def add_glossary(
    new_glossary: NewGlossary, request: Request, translation_service: TranslationServiceDep, key: MayTranslate
) -> AddedGlossary:
    """Add a glossary for one direction, or for every direction among several languages."""
    size = len(await request.body())
    return await translation_service.admission.run_uncharged(
        key, request, size, lambda _: service.add_from_json(translation_service.store, key, new_glossary)
    )


@router.post("/glossaries/upload", status_code=201, openapi_extra=FILE_AS_BODY)
async def upload_glossary(
    upload: Annotated[GlossaryUpload, Query()],
    request: Request,
    translation_service: TranslationServiceDep,
    key: MayTranslate,
) -> AddedGlossary:
    """Add a glossary from the body, which is a file in any format of a corpus that holds both languages."""
    refuse_form(request)
    content = await request.body()
    return await translation_service.admission.run_uncharged(
        key, request, len(content), lambda _: service.add_from_file(translation_service.store, key, upload, content)
    )


@router.get("/glossaries")
def list_glossaries(
    store: StoreDep,
    key: MayTranslate,
    usable: Annotated[bool, Query(description="List instead those that this key can translate with by name.")] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[GlossaryView]:
    """List the glossaries whose entries this key may read, the newest first."""
    with store.snapshot() as db:
        describe = partial(service.describe, db, key)
        if usable:
            return slice_page(service.usable_by_name(db, key), describe, limit, offset)
        return query_page(db, glossaries.readable(key), describe, limit, offset)


@router.get("/glossaries/{id}")
def get_glossary(id: Label, store: StoreDep, key: MayTranslate) -> GlossaryView:
    """Describe one glossary. Its name may stand in for its id, if only one language pair has that name."""
    with store.snapshot() as db:
        return service.describe(db, key, service.get_readable(db, key, id))


@router.patch("/glossaries/{id}")
async def edit_glossary(
    id: Label, edit: GlossaryEdit, request: Request, translation_service: TranslationServiceDep, key: MayTranslate
) -> GlossaryView:
    """Add, change, forbid and delete terms, or rename the glossary. One of the team's needs the scope `train`."""
    size = len(await request.body())
    return await translation_service.admission.run_uncharged(
        key, request, size, lambda _: editing.edit_entries(translation_service.store, key, id, edit)
    )


@router.get("/glossaries/{id}/entries", response_model_exclude_defaults=True)
def list_entries(
    id: Label, store: StoreDep, key: MayTranslate, choice: DirectionInQuery, limit: Limit = 100, offset: Offset = 0
) -> Page[GlossaryEntryView]:
    """List a glossary's terms in one direction, with their translations and their forbidden translations."""
    with store.snapshot() as db:
        glossary = service.get_readable(db, key, id, choice)
        entries = service.choose_direction(glossary, service.tables_of(glossary), choice).entries()
    return slice_page(entries, lambda entry: GlossaryEntryView(**entry._asdict()), limit, offset)


@router.get("/glossaries/{id}/rows")
def list_glossary_rows(
    id: Label,
    store: StoreDep,
    key: MayTranslate,
    choice: DirectionInQuery,
    search: Annotated[_Search | None, Query(description="List only the rows that have this text, in any case.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[GlossaryRow]:
    """List the rows of a multilingual glossary, or of one direction of another."""
    with store.snapshot() as db:
        glossary = service.get_readable(db, key, id, choice)
        table = service.choose_table(glossary, service.tables_of(glossary), choice)
    return slice_page(table.search(search) if search else table.rows, GlossaryRow.of, limit, offset)


@router.patch("/glossaries/{id}/rows")
async def edit_glossary_rows(
    id: Label, edit: RowsEdit, request: Request, translation_service: TranslationServiceDep, key: MayTranslate
) -> GlossaryView:
    """Add, replace and delete whole rows. The answer is 409 if a row is no longer as it was read."""
    size = len(await request.body())
    return await translation_service.admission.run_uncharged(
        key, request, size, lambda _: editing.edit_rows(translation_service.store, key, id, edit)
    )


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: StoreDep, key: MayTranslate) -> None:
    """Delete a glossary that no job or document needs. Deleting one of the team's needs the scope `train`."""
    with store.transaction() as db:
        service.delete(db, key, id)
