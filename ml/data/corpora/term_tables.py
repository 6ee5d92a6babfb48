"""What a glossary holds: tables of terms, each with a column for each of its languages.

A glossary is either one multilingual table, which serves in every direction among its columns, or any number of tables
that each serve from their first column to their second.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, fits
from tolmach.ml.data.files.lines import composed


class TermRow(NamedTuple):
    """One concept, with its term in each language and the terms that must not stand for it.

    What a row without any term forbids is forbidden in every sentence.
    """

    terms: tuple[str, ...]  # one for each column, which is empty where the row has a gap
    forbidden: tuple[tuple[int, str], ...] = ()  # each a column and a term

    @property
    def all_terms(self) -> list[str]:
        """The row's terms without its gaps, and then its forbidden terms."""
        return [*filter(None, self.terms), *(term for _, term in self.forbidden)]

    def forbidden_in(self, column: int) -> list[str]:
        """Return the terms that the row forbids in the language of this column."""
        return [term for position, term in self.forbidden if position == column]


class TermEntry(NamedTuple):
    """What a glossary says of one term in one direction."""

    source: str  # empty if the entry is for every sentence
    target: str  # empty if the entry only forbids
    forbidden: Sequence[str] = ()

    @property
    def row(self) -> TermRow:
        """The entry as a row of two columns."""
        return TermRow((self.source, self.target), tuple((1, term) for term in self.forbidden))


class TermTable(BaseModel):
    """Rows of terms, with a column for each language."""

    languages: list[str]
    multilingual: bool = False  # whether it serves in every direction, and not only from its first column to its second
    rows: list[TermRow] = []

    def column_pairs(self) -> list[tuple[int, int]]:
        """Return the column of the source and that of the target, for each direction in which the table serves."""
        return list(permutations(range(len(self.languages)), 2)) if self.multilingual else [(0, 1)]

    def entries(self, source_column: int, target_column: int) -> list[TermEntry]:
        """Return the entries of one direction. Where several rows have a term, the first translation counts."""
        entries: list[TermEntry] = []
        targets: dict[str, str] = {}
        forbidden = defaultdict[str, list[str]](list)
        for row in self.rows:
            source, target = row.terms[source_column], row.terms[target_column]
            forbidden_terms = row.forbidden_in(target_column) if row.forbidden else []
            if source and (target or forbidden_terms):
                targets[source] = targets.get(source) or target
                forbidden[source] += forbidden_terms
            elif forbidden_terms and not any(row.terms):
                entries.append(TermEntry("", "", forbidden_terms))
        for source, target in targets.items():
            entries.append(TermEntry(source, target, list(dict.fromkeys(forbidden[source]))))
        return entries

    def search(self, text: str) -> list[TermRow]:
        """Return the rows in which a term or a forbidden term has this text, in any case."""
        sought = composed(text).strip().casefold()
        return [row for row in self.rows if any(sought in term.casefold() for term in row.all_terms)]

    def sizes(self) -> list[int]:
        """Return how many terms have a translation in each direction, in the order of `column_pairs`."""
        # A bit for each filled column spares a pass over the rows for each of what may be a thousand directions.
        filled = [sum(1 << column for column, term in enumerate(row.terms) if term) for row in self.rows]
        counts = []
        for column in range(len(self.languages)):
            filled_by_term = defaultdict[str, int](int)
            for row, bits in zip(self.rows, filled, strict=True):
                if row.terms[column]:
                    filled_by_term[row.terms[column]] |= bits
            counts.append(Counter(filled_by_term.values()))
        return [
            sum(count for bits, count in counts[source].items() if bits >> target & 1)
            for source, target in self.column_pairs()
        ]


class Direction(NamedTuple):
    """One direction of a glossary, by the table and the two columns that serve it."""

    table: TermTable
    source_column: int
    target_column: int

    @property
    def languages(self) -> LanguagePair:
        """The languages of the two columns."""
        tags = self.table.languages
        return LanguagePair(source=tags[self.source_column], target=tags[self.target_column])

    def entries(self) -> list[TermEntry]:
        """Return each term with its translation and its forbidden translations."""
        return self.table.entries(self.source_column, self.target_column)


class Terms(NamedTuple):
    """The pairs of a term and a translation that one direction requires, and those that it forbids."""

    required: list[tuple[str, str]]
    forbidden: list[tuple[str, str]]


def directions_of(tables: Iterable[TermTable]) -> list[Direction]:
    """Return all the directions in which these tables serve."""
    return [Direction(table, *columns) for table in tables for columns in table.column_pairs()]


def closeness_of(glossary: LanguagePair, languages: LanguagePair) -> int:
    """Return how well a glossary's direction matches the languages, or 0 if it does not.

    Spelling does not count, so a newer glossary for `deu` replaces one for `de`.
    """
    source = min(closeness(glossary.source, languages.source), Closeness.SYNONYM)
    target = min(closeness(glossary.target, languages.target), Closeness.SYNONYM)
    return source * target


def is_same_variety(glossary: LanguagePair, languages: LanguagePair) -> bool:
    """Return whether neither side of a glossary's direction is for another variety than the languages name."""
    return fits(glossary.source, languages.source) and fits(glossary.target, languages.target)


def closest_direction(tables: Iterable[TermTable], languages: LanguagePair) -> Direction | None:
    """Return the direction that matches the languages best, the first of equals, or None if none matches."""
    matching = [direction for direction in directions_of(tables) if closeness_of(direction.languages, languages)]

    def rank(direction: Direction) -> tuple[bool, int]:
        return is_same_variety(direction.languages, languages), closeness_of(direction.languages, languages)

    return max(matching, key=rank, default=None)


def terms_for(tables: Iterable[TermTable], languages: LanguagePair) -> Terms:
    """Return what a glossary requires and forbids in these languages, or raise `InputError` if it lacks them."""
    direction = closest_direction(tables, languages)
    if direction is None:
        raise InputError(f"The glossary has no terms for {languages}. Add some, or name another glossary.")
    entries = direction.entries()
    return Terms(
        [(entry.source, entry.target) for entry in entries if entry.target],
        [(entry.source, term) for entry in entries for term in entry.forbidden],
    )
