"""Creating, filling, correcting, searching, exporting and deleting translation memories."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from fastapi.responses import StreamingResponse
from sqlalchemy import select

from tolmach.api.auth.dependencies import AnyKey, MayRead, MayTrain, MayTranslate, StoreDep, require_scope
from tolmach.api.http.schemas import MAX_INTEGER, Label, Limit, Offset, Page, query_page
from tolmach.api.memories import importing, reading, service
from tolmach.api.memories.schemas import (
    EditingDay,
    EntryChange,
    EntryContext,
    EntryText,
    EntryView,
    MatchView,
    MemoryImportView,
    MemoryView,
    NewEntries,
    NewEntry,
    NewImport,
    NewMemory,
    SuggestionView,
    WaitingSuggestion,
    WrittenEntries,
)
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.ml.core.settings import Text
from tolmach.ml.data.formats import tmx_entries
from tolmach.store.auth import keys
from tolmach.store.memories import entries, imports, memories, suggestions
from tolmach.store.tables import TranslationMemory

router = APIRouter(tags=["memories"])

EntryId = Annotated[int, Path(ge=0, le=MAX_INTEGER)]


@router.post("/memories", status_code=201)
async def add_memory(
    new_memory: NewMemory, request: Request, translation: TranslationServiceDep, key: MayTrain
) -> MemoryView:
    """Create a translation memory, empty or from corpora and uploads.

    A small one is `ready` in the answer, and a large one is `importing` until a worker has filled it.
    """
    size = len(await request.body())
    return await translation.admission.run_uncharged(
        key, request, size, lambda _: importing.create(translation.store, key, new_memory)
    )


@router.get("/memories")
def list_memories(
    store: StoreDep,
    key: AnyKey,
    usable: Annotated[bool, Query(description="List only those that are ready. `translate` is then enough.")] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[MemoryView]:
    """List the memories by name."""
    if not (usable and keys.allows(key, "translate")):
        require_scope(key, "read")
    query = select(TranslationMemory).order_by(TranslationMemory.name)
    if usable:
        query = query.filter_by(state="ready")
    with store.snapshot() as db:
        return query_page(db, query, partial(service.describe, db, key), limit, offset)


@router.get("/memories/{name}")
def get_memory(name: Label, store: StoreDep, key: MayRead) -> MemoryView:
    """Describe one memory, with its latest import."""
    with store.snapshot() as db:
        return service.describe(db, key, memories.get(db, name))


@router.delete("/memories/{name}", status_code=204)
def delete_memory(name: Label, store: StoreDep, key: MayTrain) -> None:
    """Delete a memory that no job or unfinished document needs, with its text and the uploads that only it used."""
    service.delete(store, key, name)


@router.post("/memories/{name}/default")
def set_default_memory(name: Label, store: StoreDep, key: MayTrain) -> MemoryView:
    """Make this the memory of every request in its languages that names none, unless its key has a default."""
    return service.set_default(store, key, name, is_default=True)


@router.delete("/memories/{name}/default")
def unset_default_memory(name: Label, store: StoreDep, key: MayTrain) -> MemoryView:
    """Stop this memory from being the default of its language pair."""
    return service.set_default(store, key, name, is_default=False)


@router.post("/memories/{name}/imports", status_code=201)
async def fill_memory(
    name: Label, new_import: NewImport, request: Request, translation: TranslationServiceDep, key: MayTrain
) -> MemoryImportView:
    """Add the pairs of corpora and uploads. A small import is `done` in the answer. The memory stays in use."""
    size = len(await request.body())
    return await translation.admission.run_uncharged(
        key, request, size, lambda _: importing.fill(translation.store, key, name, new_import)
    )


@router.get("/memories/{name}/imports")
def list_memory_imports(
    name: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0
) -> Page[MemoryImportView]:
    """List a memory's imports with their progress and reports, the newest first."""
    with store.snapshot() as db:
        return query_page(db, imports.of_memory(memories.get(db, name)), MemoryImportView.model_validate, limit, offset)


@router.get("/memories/{name}/imports/{id}")
def get_memory_import(name: Label, id: Label, store: StoreDep, _: MayRead) -> MemoryImportView:
    """Describe one import, with its progress and its report."""
    with store.snapshot() as db:
        return MemoryImportView.model_validate(imports.get(db, memories.get(db, name), id))


@router.get("/memories/{name}/entries")
def list_memory_entries(
    name: Label,
    store: StoreDep,
    _: MayRead,
    search: Annotated[Text, Query(max_length=1000, description="Only those that have this text in any case.")] = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[EntryView]:
    """List a memory's entries, the newest first."""
    with store.snapshot() as db:
        return query_page(db, entries.search(memories.get(db, name), search), EntryView.model_validate, limit, offset)


@router.post("/memories/{name}/entries", status_code=201)
def write_memory_entries(name: Label, body: NewEntries, store: StoreDep, key: MayTrain) -> WrittenEntries:
    """Add or correct entries. Each counts from the very next translation on."""
    return service.write_entries(store, key, name, body.entries)


@router.patch("/memories/{name}/entries/{id}")
def change_memory_entry(name: Label, id: EntryId, change: EntryChange, store: StoreDep, key: MayTrain) -> EntryView:
    """Correct one entry, which makes it the newest. With another source or context, it gets another id."""
    return service.change_entry(store, key, name, id, change)


@router.delete("/memories/{name}/entries/{id}", status_code=204)
def delete_memory_entry(name: Label, id: EntryId, store: StoreDep, key: MayTrain) -> None:
    """Delete one entry."""
    service.delete_entry(store, key, name, id)


@router.get("/memories/{name}/matches")
def list_memory_matches(
    name: Label,
    source: Annotated[EntryText, Query(description="The text to look up, as a whole.")],
    store: StoreDep,
    _: MayRead,
    context: Annotated[EntryContext, Query(description="Among exact matches, the one with this is first.")] = "",
    limit: Annotated[int, Query(ge=1, le=20, description="The most items to return.")] = 10,
) -> Page[MatchView]:
    """List the entries whose sources are most like a text, the best first."""
    matches = reading.find_matches(store, name, source, context, limit)
    return Page(items=matches, total=len(matches))


@router.get(
    "/memories/{name}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {tmx_entries.MEDIA_TYPE: {}}}},
)
def export_memory(name: Label, store: StoreDep, key: MayRead) -> StreamingResponse:
    """Download a memory as TMX, with each entry's context, author and time."""
    chunks = reading.export_chunks(store, key, name)
    headers = {"Content-Disposition": f'attachment; filename="{name}.tmx"'}
    return StreamingResponse(chunks, headers=headers, media_type=tmx_entries.MEDIA_TYPE)


@router.get("/memories/{name}/editing")
def list_memory_editing(
    name: Label,
    store: StoreDep,
    _: MayRead,
    days: Annotated[int, Query(ge=1, le=3660, description="How many days to go back, today included.")] = 365,
) -> Page[EditingDay]:
    """List how much reviewers have had to edit on each day that had a review, the oldest first."""
    with store.snapshot() as db:
        reviewed_days = service.editing_by_day(db, name, days)
    return Page(items=reviewed_days, total=len(reviewed_days))


@router.post("/memories/{name}/suggestions", status_code=201)
def suggest_memory_entry(name: Label, body: NewEntry, store: StoreDep, key: MayTranslate) -> SuggestionView:
    """Propose an entry, in place of this key's earlier one for that source. It counts once it has been accepted."""
    return service.suggest(store, key, name, body.entry)


@router.get("/memories/{name}/suggestions")
def list_memory_suggestions(
    name: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0
) -> Page[WaitingSuggestion]:
    """List the suggestions that are waiting, the oldest first."""
    with store.snapshot() as db:
        memory = memories.get(db, name)
        describe = partial(service.describe_suggestion, db, memory)
        return query_page(db, suggestions.waiting(memory), describe, limit, offset)


@router.post("/memories/{name}/suggestions/{id}/accept")
def accept_memory_suggestion(
    name: Label, id: Label, store: StoreDep, key: MayTrain, change: EntryChange | None = None
) -> EntryView:
    """Make an entry of a suggestion, with any changes in the body."""
    return service.accept(store, key, name, id, change or EntryChange())


@router.delete("/memories/{name}/suggestions/{id}", status_code=204)
def reject_memory_suggestion(name: Label, id: Label, store: StoreDep, key: MayTrain) -> None:
    """Reject a suggestion, which deletes it."""
    service.reject(store, key, name, id)
