"""Changes to a glossary's tables, made in place. Each names what it changes, so edits of other terms never undo it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness
from tolmach.ml.data.corpora.term_checks import check_languages, checked_table, cleaned, cleaned_row, says_something
from tolmach.ml.data.corpora.term_tables import Direction, TermEntry, TermRow, TermTable, directions_of

RowChange = tuple[TermRow | None, TermRow | None]  # the row as it was and as it is to be, or None where there is none


class StaleRow(Exception):
    """A row that is to be changed is not in the table any more."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number  # of the change, from 1


def find_direction(tables: Sequence[TermTable], source: str | None, target: str | None) -> Direction | None:
    """Return the one direction that these languages name, or None if there is none. Raise `InputError` for several.

    A language that is left out matches any, and `de` names `de-DE` unless the glossary has `de` too.
    """
    if tables and tables[0].multilingual and source and target:
        columns = find_column(tables[0], source), find_column(tables[0], target)
        if columns[0] is None or columns[1] is None or columns[0] == columns[1]:
            return None
        return Direction(tables[0], columns[0], columns[1])

    def rank(direction: Direction) -> int:
        return _closeness(source, direction.languages.source) * _closeness(target, direction.languages.target)

    directions = directions_of(tables)
    best = max(map(rank, directions), default=0)
    found = [direction for direction in directions if best and rank(direction) == best]
    if len(found) > 1:
        raise InputError(
            f"The glossary has several directions, such as {found[0].languages} and {found[1].languages}. "
            "Choose one by its source language and its target language."
        )
    return found[0] if found else None


def find_column(table: TermTable, language: str) -> int | None:
    """Return the column that a language names, or None if there is none. Raise `InputError` for several."""
    ranks = [_closeness(language, tag) for tag in table.languages]
    found = [column for column, rank in enumerate(ranks) if rank and rank == max(ranks)]
    if len(found) > 1:
        varieties = " and ".join(table.languages[column] for column in found)
        raise InputError(f"The glossary has no {language}, but {varieties}. Give one of those as the language.")
    return found[0] if found else None


def add_direction(tables: list[TermTable], languages: LanguagePair) -> Direction:
    """Add a direction that the glossary lacks: new columns if it is multilingual, and otherwise a new table."""
    if not (tables and tables[0].multilingual):
        tables.append(TermTable(languages=[languages.source, languages.target]))
        return Direction(tables[-1], 0, 1)
    table = tables[0]
    columns = []
    for language in (languages.source, languages.target):
        column = find_column(table, language)
        if column is None or column in columns:
            column = len(table.languages)
            table.languages.append(language)
            check_languages(table.languages)
            table.rows = [row._replace(terms=(*row.terms, "")) for row in table.rows]
        columns.append(column)
    return Direction(table, *columns)


def put_entries(direction: Direction, entries: Iterable[TermEntry]) -> None:
    """Add checked entries. A translation replaces the term's earlier one, and forbidden terms join those that it has.

    In a multilingual table, the translation goes into the term's row, and so counts in the other directions too.
    """
    table, source_column, target_column = direction
    rows = table.rows
    by_source, lacking_source = defaultdict[str, list[int]](list), dict[str, int]()
    for index, row in enumerate(rows):
        if row.terms[source_column]:
            by_source[row.terms[source_column]].append(index)
        elif row.terms[target_column]:
            lacking_source.setdefault(row.terms[target_column], index)
    for entry in entries:
        if indices := by_source.get(entry.source):
            index = next((index for index in indices if rows[index].terms[target_column]), indices[0])
        elif entry.target in lacking_source:
            index = lacking_source.pop(entry.target)
        else:
            index = len(rows)
            rows.append(TermRow(("",) * len(table.languages)))
        terms = list(rows[index].terms)
        terms[source_column], terms[target_column] = entry.source, entry.target or terms[target_column]
        forbidden = (*rows[index].forbidden, *((target_column, term) for term in entry.forbidden))
        rows[index] = TermRow(tuple(terms), forbidden)


def remove_entries(direction: Direction, sources: Iterable[str]) -> None:
    """Remove these terms' translations and forbidden translations. Raise `InputError` for a term that has neither.

    In a multilingual table, a row keeps its other languages.
    """
    table, source_column, target_column = direction
    removed = _require_known(map(cleaned, sources), (entry.source for entry in direction.entries()))

    def without_target(row: TermRow) -> TermRow:
        terms = tuple("" if column == target_column else term for column, term in enumerate(row.terms))
        return TermRow(terms, tuple(item for item in row.forbidden if item[0] != target_column))

    rows = (without_target(row) if _source_of(row, source_column) in removed else row for row in table.rows)
    table.rows = list(filter(says_something, rows))


def remove_rows(table: TermTable, column: int, terms: Iterable[str]) -> None:
    """Remove the rows that have one of these terms in a column. Raise `InputError` for a term that none has."""
    removed = _require_known(map(cleaned, terms), (_source_of(row, column) for row in table.rows))
    table.rows = [row for row in table.rows if _source_of(row, column) not in removed]


def allow(direction: Direction, pairs: Iterable[tuple[str, str]]) -> None:
    """Allow translations again, each given after its term. Raise `InputError` for one that is not forbidden."""
    table, source_column, target_column = direction
    forbidden = {(entry.source, term) for entry in direction.entries() for term in entry.forbidden}
    allowed = set[tuple[str | None, int, str]]()
    for source, target in ((cleaned(source), cleaned(target)) for source, target in pairs):
        if (source, target) not in forbidden:
            where = f"for {source!r:.80}" if source else "in every sentence"
            raise InputError(f"The glossary does not forbid {target!r:.80} {where}. Check the spelling.")
        allowed.add((source, target_column, target))

    def without_allowed(row: TermRow) -> TermRow:
        source = _source_of(row, source_column)
        return row._replace(forbidden=tuple(item for item in row.forbidden if (source, *item) not in allowed))

    table.rows = list(filter(says_something, (without_allowed(row) if row.forbidden else row for row in table.rows)))


def change_rows(table: TermTable, changes: Sequence[RowChange]) -> None:
    """Replace, delete and add whole rows, or raise `StaleRow` if one is no longer as the editor has seen it."""
    new_rows = [(number, new) for number, (_, new) in enumerate(changes, 1) if new]
    checked_table(table.languages, new_rows, table.multilingual, unit="change", whole="edit")
    positions = {row: index for index, row in enumerate(table.rows)}
    rows: list[TermRow | None] = list(table.rows)
    for number, (old, new) in enumerate(changes, 1):
        if old is None:
            rows.append(new)
        elif (index := positions.pop(cleaned_row(old), None)) is None:
            raise StaleRow(number)
        else:
            rows[index] = new
    table.rows = [row for row in rows if row]


def rechecked(table: TermTable) -> TermTable:
    """Return an edited table as it is stored, or raise `InputError` if its rows now contradict each other."""
    return checked_table(table.languages, enumerate(table.rows, 1), table.multilingual, "row", whole="edited glossary")


def _closeness(language: str | None, tag: str) -> int:
    """Return how well a language that an editor names matches a glossary's tag. Another variety does not match."""
    found = closeness(language, tag) if language else Closeness.BROADER
    return min(found, Closeness.SYNONYM) if found >= Closeness.BROADER else 0


def _source_of(row: TermRow, column: int) -> str | None:
    """Return a row's term in a column, None for a gap, and an empty string if the row is for every sentence."""
    return row.terms[column] or (None if any(row.terms) else "")


def _require_known(terms: Iterable[str], known: Iterable[str | None]) -> set[str]:
    named = set(terms)
    if unknown := named.difference(known):
        raise InputError(f"The glossary has no entry for {min(unknown)!r:.80}. Check the spelling and the languages.")
    return named
