"""Adding, reading and deleting glossaries for a key, whichever protocol asks."""

from collections.abc import Iterable, Sequence

from sqlalchemy.orm import Session

from tolmach.api.auth.model_access import hiding_others
from tolmach.api.glossaries.schemas import (
    AddedGlossary,
    DirectionChoice,
    GlossaryName,
    GlossaryUpload,
    GlossaryView,
    NewGlossary,
)
from tolmach.api.glossaries.selection import MAX_LISTED_PAIRS, pairs_of
from tolmach.ml.core.language_tags import Subtags, fits, folded, subtags
from tolmach.ml.data.corpora.glossaries import GlossaryFile, read_glossary, read_multilingual_glossary
from tolmach.ml.data.corpora.options import ReadingOptions
from tolmach.ml.data.corpora.term_checks import ambiguity_warnings, check_size, checked_table, require_entries
from tolmach.ml.data.corpora.term_edits import find_direction
from tolmach.ml.data.corpora.term_tables import Direction, TermTable, directions_of
from tolmach.store import glossaries
from tolmach.store.auth import audit, keys
from tolmach.store.dependents import require_glossary_unneeded
from tolmach.store.errors import Conflict, Forbidden, NotFound
from tolmach.store.installation import Store
from tolmach.store.sql import locks
from tolmach.store.tables import Glossary, Key


def add_from_json(store: Store, key: Key, new_glossary: NewGlossary) -> AddedGlossary:
    """Check a request's entries or rows, or read its table, and store them as a glossary."""
    if new_glossary.table is not None:
        options = (new_glossary.options or ReadingOptions()).model_copy(update={"encoding": "utf-8"})
        file = _read(new_glossary, new_glossary.table.encode(), "The table", options)
        return _add(store, key, new_glossary.name, *file)
    if pair := new_glossary.pair:
        entries = (entry.entry.row for entry in new_glossary.entries or [])
        table = checked_table([pair.source, pair.target], enumerate(entries, 1))
    else:
        languages = new_glossary.languages or []
        rows = (row.for_languages(languages) for row in new_glossary.rows or [])
        table = checked_table(languages, enumerate(rows, 1), multilingual=True, unit="row")
    return _add(store, key, new_glossary.name, require_entries(table), ambiguity_warnings(table))


def add_from_file(store: Store, key: Key, upload: GlossaryUpload, content: bytes) -> AddedGlossary:
    """Read an uploaded file, and store its terms as a glossary."""
    return _add(store, key, upload.name, *_read(upload, content, upload.file_name, upload.options))


def _read(heading: GlossaryName, content: bytes, file_name: str, options: ReadingOptions) -> GlossaryFile:
    if heading.pair:
        return read_glossary(content, file_name, heading.pair, options)
    return read_multilingual_glossary(content, file_name, heading.languages, options)


def _add(store: Store, key: Key, name: str, table: TermTable, warnings: list[str]) -> AddedGlossary:
    with store.transaction() as db:
        glossary = create(db, key, name, [table])
        return AddedGlossary(**dict(describe(db, key, glossary)), warnings=warnings)


def create(db: Session, key: Key, name: str, tables: Sequence[TermTable]) -> Glossary:
    """Store checked tables as a glossary that this key has made, and return its row."""
    glossary = Glossary(
        name=name, multilingual=tables[0].multilingual, revision=1, private=not keys.allows(key, "train"), key_id=key.id
    )
    set_tables(glossary, tables)
    db.add(glossary)
    db.flush()
    audit.note(db, key, "glossary.add", glossary.id)
    return glossary


def tables_of(glossary: Glossary) -> list[TermTable]:
    """Return a copy of a glossary's tables."""
    return [TermTable.model_validate(table) for table in glossary.tables]


def set_tables(glossary: Glossary, tables: Sequence[TermTable]) -> None:
    """Put checked tables into a glossary's row, with all that is said of them, unless they are too large."""
    check_size(tables)
    pairs = [direction.languages for direction in directions_of(tables)]
    sizes = [size for table in tables for size in table.sizes()]
    glossary.tables = [table.model_dump(mode="json") for table in tables]
    glossary.size = sum(len(table.rows) for table in tables)
    glossary.directions = [
        {"source_language": pair.source, "target_language": pair.target, "size": size}
        for pair, size in zip(pairs, sizes, strict=True)
    ]
    if pairs:
        glossary.source_language, glossary.target_language = pairs[0].source, pairs[0].target


def choose_direction(glossary: Glossary, tables: Sequence[TermTable], choice: DirectionChoice) -> Direction:
    """Return the direction that a request names, or raise `NotFound` with those that the glossary has."""
    direction = find_direction(tables, choice.source_language, choice.target_language)
    if direction is None:
        listed = ", ".join(map(str, pairs_of(glossary)[:MAX_LISTED_PAIRS])) or "none"
        raise NotFound(f"The glossary {glossary.name!r} has no such direction. It has: {listed}.")
    return direction


def choose_table(glossary: Glossary, tables: Sequence[TermTable], choice: DirectionChoice) -> TermTable:
    """Return the one table of a multilingual glossary, or else that of the direction which a request names."""
    return tables[0] if glossary.multilingual else choose_direction(glossary, tables, choice).table


def describe(db: Session, key: Key, glossary: Glossary) -> GlossaryView:
    """Return the view of a glossary for a key, with its owner if it is private."""
    owner = glossaries.private_to(db, glossary)
    sides = (item[side] for item in glossary.directions for side in ("source_language", "target_language"))
    derived = {
        "private": owner is not None,
        "key_name": owner.name if owner else None,
        "languages": list(dict.fromkeys(sides)),
        "editable": _may_edit(key, glossary),
    }
    columns = {name: getattr(glossary, name) for name in GlossaryView.model_fields.keys() - derived.keys()}
    return GlossaryView.model_validate(columns | derived)


def get_readable(db: Session, key: Key, reference: str, choice: DirectionChoice | None = None) -> Glossary:
    """Return a glossary whose entries the key may read, by its id or by a name that only one has in these languages."""
    candidates = _unshadowed(glossaries.find(db, key, reference))
    if choice and (choice.source_language or choice.target_language):
        candidates = [glossary for glossary in candidates if _has_direction(glossary, choice)] or candidates
    readable = [glossary for glossary in candidates if glossaries.may_read(db, key, glossary)]
    if not readable:
        raise Forbidden(
            f"The glossary {reference!r} is the team's. This key may translate with it, "
            "but reading it needs the scope 'read', and editing or deleting it the scope 'train'."
        )
    if len(readable) > 1:
        listed = ", ".join(
            f"{glossary.id} ({glossary.source_language} to {glossary.target_language})"
            for glossary in readable[:MAX_LISTED_PAIRS]
        )
        raise Conflict(f"Several language pairs have a glossary named {reference!r}. Give the id of one: {listed}.")
    return readable[0]


def get_editable(db: Session, key: Key, reference: str, choice: DirectionChoice | None = None) -> Glossary:
    """Return a glossary as `get_readable` does, or raise `Forbidden` unless the key may edit and delete it."""
    glossary = get_readable(db, key, reference, choice)
    if not _may_edit(key, glossary):
        raise Forbidden(f"The glossary {reference!r} is the team's. Editing or deleting it needs the scope 'train'.")
    return glossary


def usable_by_name(db: Session, key: Key) -> list[Glossary]:
    """Return the glossaries that the key gets when it translates with a name: one for each name and language pair."""
    return _unshadowed(db.scalars(glossaries.usable(key)))


def delete(db: Session, key: Key, reference: str) -> Glossary:
    """Delete a glossary and return its row, unless the key may not, or a job or a document still needs it."""
    locks.begin_deletion(db)
    glossary = get_editable(db, key, reference)
    with hiding_others(db, key):
        require_glossary_unneeded(db, glossary)
    db.delete(glossary)
    audit.note(db, key, "glossary.delete", glossary.id)
    return glossary


def _may_edit(key: Key, glossary: Glossary) -> bool:
    """Return whether the key may edit and delete a glossary that it can see."""
    return glossary.key_id == key.id or keys.allows(key, "train")


def _has_direction(glossary: Glossary, choice: DirectionChoice) -> bool:
    source, target = choice.source_language, choice.target_language
    pairs = pairs_of(glossary)
    return any(fits(source or pair.source, pair.source) and fits(target or pair.target, pair.target) for pair in pairs)


def _unshadowed(candidates: Iterable[Glossary]) -> list[Glossary]:
    """Return those that are the first of their name in some language pair, where the name stands for them."""
    firsts = []
    taken = set[object]()
    for glossary in candidates:
        pairs = [(_canonical(pair.source), _canonical(pair.target)) for pair in pairs_of(glossary)]
        meanings: set[object] = {(glossary.name, pair) for pair in pairs} or {glossary.name}
        if not meanings <= taken:
            firsts.append(glossary)
            taken |= meanings
    return firsts


def _canonical(tag: str) -> Subtags | str:
    """Return a value that is equal for the synonyms of a language tag, such as `de` and `deu_Latn`."""
    return folded(tag) if subtags(tag).is_label else subtags(tag)
