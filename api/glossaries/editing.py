"""Editing a glossary under its id, whichever protocol asks."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from tolmach.api.glossaries import service
from tolmach.api.glossaries.schemas import DirectionChoice, GlossaryEdit, GlossaryView, RowsEdit
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import Closeness, closeness, is_usual_variety
from tolmach.ml.data.corpora import term_edits
from tolmach.ml.data.corpora.term_checks import checked_table
from tolmach.ml.data.corpora.term_tables import Direction, TermTable
from tolmach.store import glossaries
from tolmach.store.auth import audit
from tolmach.store.errors import Conflict
from tolmach.store.installation import Store
from tolmach.store.sql import locks
from tolmach.store.tables import Glossary, Key


@contextmanager
def editing(
    db: Session, key: Key, reference: str, choice: DirectionChoice | None = None
) -> Iterator[tuple[Glossary, list[TermTable]]]:
    """Yield a glossary's row and its tables to be changed in place, and then check and store them as a new revision.

    Edits of one glossary take turns, and each starts from what the last has left.
    """
    locks.prevent_deletions(db)
    glossary = service.get_editable(db, key, reference, choice)
    glossaries.lock(db, glossary)
    tables = service.tables_of(glossary)
    yield glossary, tables
    service.set_tables(glossary, [term_edits.rechecked(table) for table in tables])
    glossary.revision += 1
    audit.note(db, key, "glossary.edit", glossary.id)


def edit_entries(store: Store, key: Key, reference: str, edit: GlossaryEdit) -> GlossaryView:
    """Rename a glossary, or change the entries of one of its directions."""
    with store.transaction() as db:
        with editing(db, key, reference, edit) as (glossary, tables):
            glossary.name = edit.name or glossary.name
            if edit.remove or edit.allow or edit.entries:
                _apply(glossary, tables, edit)
        return service.describe(db, key, glossary)


def edit_rows(store: Store, key: Key, reference: str, edit: RowsEdit) -> GlossaryView:
    """Add, replace and delete rows of one table, or raise `Conflict` if another edit has changed one of them."""
    with store.transaction() as db:
        with editing(db, key, reference, edit) as (glossary, tables):
            table = service.choose_table(glossary, tables, edit)
            changes = [
                (
                    change.old.for_languages(table.languages) if change.old else None,
                    change.new.for_languages(table.languages) if change.new else None,
                )
                for change in edit.changes
            ]
            try:
                term_edits.change_rows(table, changes)
            except term_edits.StaleRow as stale:
                raise Conflict(
                    f"The row of change {stale.number:,} has been changed or deleted since it was read. "
                    "Read it again, and then repeat the change."
                ) from None
        return service.describe(db, key, glossary)


def _apply(glossary: Glossary, tables: list[TermTable], edit: GlossaryEdit) -> None:
    source, target = edit.source_language, edit.target_language
    if glossary.multilingual and source and not (target or edit.allow or edit.entries):
        column = term_edits.find_column(tables[0], source)
        if column is not None:
            term_edits.remove_rows(tables[0], column, edit.remove)
            return
    if edit.entries and edit.pair and term_edits.find_direction(tables, source, target) is None:
        direction = term_edits.add_direction(tables, edit.pair)
    else:
        direction = service.choose_direction(glossary, tables, edit)
    if target:
        _refuse_narrower_target(glossary, direction, target)
    term_edits.remove_entries(direction, edit.remove)
    term_edits.allow(direction, [(pair.source, pair.target) for pair in edit.allow])
    languages = direction.languages
    rows = enumerate((entry.entry.row for entry in edit.entries), 1)
    added = checked_table([languages.source, languages.target], rows, whole="edit")
    term_edits.put_entries(direction, added.entries(0, 1))


def _refuse_narrower_target(glossary: Glossary, direction: Direction, target: str) -> None:
    """Refuse an edit for `de-CH` of the terms for `de`, which serve all varieties. `de-DE` is what `de` stands for."""
    stored = direction.languages.target
    if closeness(target, stored) == Closeness.BROADER and is_usual_variety(stored) and not is_usual_variety(target):
        raise InputError(
            f"The glossary {glossary.name!r} has no {target}, but {stored}, which serves every variety. Give {stored} "
            f"to change it for all, or add another glossary of this name for {target}."
        )
