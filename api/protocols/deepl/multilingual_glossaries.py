"""DeepL's v3 routes, whose glossaries can be edited and have a dictionary for each direction."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from tolmach.api.auth.dependencies import StoreDep
from tolmach.api.glossaries import service as glossary_service
from tolmach.api.glossaries.editing import editing
from tolmach.api.glossaries.schemas import DirectionChoice
from tolmach.api.http.schemas import Label
from tolmach.api.protocols.deepl.dependencies import Parameters, TranslatingKey
from tolmach.api.protocols.deepl.glossary_entries import write_terms
from tolmach.api.protocols.deepl.schemas import Dictionary, DictionaryLanguages, creation_time, glossary_code
from tolmach.api.protocols.parameters import ProtocolRequest, validate
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora import term_edits
from tolmach.ml.data.corpora.term_checks import MAX_TABLES, says_something
from tolmach.ml.data.corpora.term_tables import Direction, TermTable
from tolmach.store import glossaries
from tolmach.store.tables import Glossary

router = APIRouter(prefix="/v3")


class NewGlossary(ProtocolRequest):
    """A glossary to add, with the entries of each of its directions."""

    name: Label
    dictionaries: list[Dictionary] = Field(min_length=1, max_length=MAX_TABLES)


class GlossaryEdit(ProtocolRequest):
    """A glossary's new name, or entries to add to it."""

    name: Label | None = None
    dictionaries: list[Dictionary] = Field([], max_length=MAX_TABLES)


@router.post("/glossaries", status_code=201)
async def add_glossary(
    request: Request, service: TranslationServiceDep, key: TranslatingKey, parameters: Parameters
) -> dict[str, Any]:
    """Add a glossary with a dictionary for each of its directions."""
    body = validate(NewGlossary, parameters)

    def add(_: Caller) -> dict[str, Any]:
        tables: list[TermTable] = []
        for dictionary in body.dictionaries:
            if term_edits.find_direction(tables, dictionary.pair.source, dictionary.pair.target):
                raise InputError(f"There are two dictionaries for {dictionary.pair}. Join them.")
            tables.append(dictionary.read())
        with service.store.transaction() as db:
            return _describe(glossary_service.create(db, key, body.name, tables))

    return await service.admission.run_uncharged(key, request, _characters(body.dictionaries), add)


@router.get("/glossaries")
def list_glossaries(store: StoreDep, key: TranslatingKey) -> dict[str, Any]:
    """List the glossaries whose entries this key may read."""
    with store.snapshot() as db:
        return {"glossaries": [_describe(glossary) for glossary in db.scalars(glossaries.readable(key))]}


@router.get("/glossaries/{id}")
def get_glossary(id: Label, store: StoreDep, key: TranslatingKey) -> dict[str, Any]:
    """Describe one glossary."""
    with store.snapshot() as db:
        return _describe(glossary_service.get_readable(db, key, id))


@router.patch("/glossaries/{id}")
async def edit_glossary(
    id: Label, request: Request, service: TranslationServiceDep, key: TranslatingKey, parameters: Parameters
) -> dict[str, Any]:
    """Rename a glossary, or add entries to its dictionaries. A term that one has already gets the new translation."""
    body = validate(GlossaryEdit, parameters)

    def edit(_: Caller) -> dict[str, Any]:
        additions = [(dictionary.pair, dictionary.read()) for dictionary in body.dictionaries]
        with service.store.transaction() as db:
            with editing(db, key, id) as (glossary, tables):
                glossary.name = body.name or glossary.name
                for pair, addition in additions:
                    term_edits.put_entries(_find_or_add(tables, pair), addition.entries(0, 1))
            return _describe(glossary)

    return await service.admission.run_uncharged(key, request, _characters(body.dictionaries), edit)


@router.delete("/glossaries/{id}", status_code=204)
def delete_glossary(id: Label, store: StoreDep, key: TranslatingKey) -> None:
    """Delete a glossary that no job or document needs."""
    with store.transaction() as db:
        glossary_service.delete(db, key, id)


@router.get("/glossaries/{id}/entries")
def list_entries(id: Label, store: StoreDep, key: TranslatingKey, parameters: Parameters) -> dict[str, Any]:
    """Return the entries of one dictionary as TSV."""
    choice = _choice(validate(DictionaryLanguages, parameters))
    with store.snapshot() as db:
        glossary = glossary_service.get_readable(db, key, id, choice)
        direction = glossary_service.choose_direction(glossary, glossary_service.tables_of(glossary), choice)
    entries = {"entries": write_terms(direction), "entries_format": "tsv"}
    return {"dictionaries": [_codes(direction.languages.source, direction.languages.target) | entries]}


@router.put("/glossaries/{id}/dictionaries")
async def replace_dictionary(
    id: Label, request: Request, service: TranslationServiceDep, key: TranslatingKey, parameters: Parameters
) -> dict[str, Any]:
    """Add a dictionary, or replace all the entries of one. Its forbidden terms stay, since DeepL's clients see none."""
    body = validate(Dictionary, parameters)

    def replace(_: Caller) -> dict[str, Any]:
        replacement = body.read()
        with service.store.transaction() as db, editing(db, key, id, _choice(body)) as (glossary, tables):
            _require_separate_dictionaries(glossary)
            direction = _find_or_add(tables, body.pair)
            untranslated = (row._replace(terms=(row.terms[0], "")) for row in direction.table.rows)
            direction.table.rows = [*replacement.rows, *filter(says_something, untranslated)]
        return _codes(body.pair.source, body.pair.target) | {"entry_count": len(replacement.rows)}

    return await service.admission.run_uncharged(key, request, len(body.entries), replace)


@router.delete("/glossaries/{id}/dictionaries", status_code=204)
def delete_dictionary(id: Label, store: StoreDep, key: TranslatingKey, parameters: Parameters) -> None:
    """Delete one direction of a glossary."""
    choice = _choice(validate(DictionaryLanguages, parameters))
    with store.transaction() as db, editing(db, key, id, choice) as (glossary, tables):
        _require_separate_dictionaries(glossary)
        tables.remove(glossary_service.choose_table(glossary, tables, choice))


def _find_or_add(tables: list[TermTable], pair: LanguagePair) -> Direction:
    return term_edits.find_direction(tables, pair.source, pair.target) or term_edits.add_direction(tables, pair)


def _require_separate_dictionaries(glossary: Glossary) -> None:
    if glossary.multilingual:
        raise InputError(
            f"The glossary {glossary.name!r} is one table for all its directions, so none can be replaced or deleted "
            "alone. Update its entries instead."
        )


def _choice(languages: DictionaryLanguages) -> DirectionChoice:
    return DirectionChoice(source_language=languages.pair.source, target_language=languages.pair.target)


def _characters(dictionaries: Sequence[Dictionary]) -> int:
    return sum(len(dictionary.entries) for dictionary in dictionaries)


def _codes(source: str, target: str) -> dict[str, Any]:
    return {"source_lang": glossary_code(source), "target_lang": glossary_code(target)}


def _describe(glossary: Glossary) -> dict[str, Any]:
    """Return a glossary in the form of DeepL's v3."""
    dictionaries = [
        _codes(direction["source_language"], direction["target_language"]) | {"entry_count": direction["size"]}
        for direction in glossary.directions
    ]
    return {
        "glossary_id": glossary.id,
        "name": glossary.name,
        "dictionaries": dictionaries,
        "creation_time": creation_time(glossary),
    }
