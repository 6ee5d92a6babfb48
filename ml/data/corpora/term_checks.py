"""The rules and limits of a glossary's terms, which hold however they come: in a file, in a request or in an edit."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import Closeness, closeness
from tolmach.ml.data.corpora.report import MAX_LISTED_LINES
from tolmach.ml.data.corpora.term_tables import TermRow, TermTable
from tolmach.ml.data.files.lines import composed

MAX_ENTRIES = 50_000  # the rows of all a glossary's tables
MAX_TERMS = 250_000  # in all its rows, with the forbidden ones
MAX_CHARACTERS = 50_000_000  # of those together
MAX_TERM_CHARACTERS = 1024
MAX_LANGUAGES = 32  # of a multilingual table
MAX_TABLES = 200

INCOMPLETE = "lacks a term or its translation. Give both, or remove it."
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_TOO_MANY_ENTRIES = f"A glossary may have at most {MAX_ENTRIES:,} entries. Split it."
_TOO_MANY_TERMS = f"A glossary may have at most {MAX_TERMS:,} terms in all its languages together. Split it."

NumberedRow = tuple[int, TermRow]  # by its line, or its place in a list


class GlossaryFault(NamedTuple):
    """What is wrong with one entry of a glossary."""

    number: int  # of the entry
    message: str  # what follows `Line 3 of the glossary`


def checked_table(
    languages: Sequence[str],
    rows: Iterable[NumberedRow],
    multilingual: bool = False,
    unit: str = "entry",
    faults: Iterable[GlossaryFault] = (),
    whole: str = "glossary",
) -> TermTable:
    """Return a table of the rows, or raise an `InputError` that lists all that is wrong with them.

    Terms lose the spaces around them, and repeated rows become one. Messages call a row `unit`, and all of them
    `whole`. `faults` are any that the caller finds, and are read after the rows.
    """
    if multilingual:
        check_languages(languages)
    merged, row_faults = _merge_rows(rows, multilingual, unit)
    table = TermTable.model_construct(
        languages=list(languages), multilingual=multilingual, rows=[row for _, row in merged]
    )
    all_faults = sorted({*row_faults, *faults, *_contradictions(table, merged, unit)})
    lines = [f"{unit.title()} {number:,} of the {whole} {message}" for number, message in all_faults]
    if len(lines) > MAX_LISTED_LINES:
        lines[MAX_LISTED_LINES:] = ["There are more faults. Check the `columns` and the languages."]
    if lines:
        raise InputError("\n".join(lines))
    return table


def require_entries(table: TermTable) -> TermTable:
    """Return a new glossary's table, or raise `InputError` if it is empty."""
    if not table.rows:
        raise InputError("The glossary has no entries. Give a term and its translation on each line.")
    return table


def check_languages(languages: Sequence[str]) -> None:
    """Raise `InputError` unless these can be the columns of a multilingual table."""
    if not 2 <= len(languages) <= MAX_LANGUAGES:
        raise InputError(
            f"A multilingual glossary has 2 to {MAX_LANGUAGES} languages; got {len(languages):,}. "
            "Choose them in `languages`."
        )
    for first, second in combinations(languages, 2):
        if closeness(first, second) >= Closeness.SYNONYM:
            raise InputError(f"The glossary would have one language twice, as {first} and as {second}. Keep one.")


def check_size(tables: Sequence[TermTable]) -> None:
    """Raise `InputError` if these tables together are too large for one glossary."""
    if len(tables) > MAX_TABLES:
        raise InputError(f"A glossary may have at most {MAX_TABLES} separate language pairs. Split it.")
    if sum(len(table.rows) for table in tables) > MAX_ENTRIES:
        raise InputError(_TOO_MANY_ENTRIES)
    lengths = [len(term) for table in tables for row in table.rows for term in row.all_terms]
    if len(lengths) > MAX_TERMS:
        raise InputError(_TOO_MANY_TERMS)
    if sum(lengths) > MAX_CHARACTERS:
        raise InputError(f"A glossary may have at most {MAX_CHARACTERS:,} characters. Split it.")


def ambiguity_warnings(table: TermTable) -> list[str]:
    """Return a warning for each language of a multilingual table in which several rows have the same term."""
    warnings = []
    for column, language in enumerate(table.languages if table.multilingual else ()):
        seen, repeated = set[str](), dict[str, None]()
        for term in filter(None, (row.terms[column] for row in table.rows)):
            if term in seen:
                repeated[term] = None
            seen.add(term)
        if repeated:
            warnings.append(
                f"Terms in {language} that are in several rows: {len(repeated):,}, such as "
                f"{next(iter(repeated))!r:.80}. From {language}, the first row with a translation counts."
            )
    return warnings


def cleaned(term: str) -> str:
    """Return a term as it is stored: in Unicode's NFC, and without spaces around it."""
    return composed(str(term).strip())


def cleaned_row(row: TermRow) -> TermRow:
    """Return a row as it is stored, with each of its forbidden terms once and in the order of the columns."""
    forbidden = dict.fromkeys((column, cleaned(term)) for column, term in row.forbidden)
    return TermRow(tuple(map(cleaned, row.terms)), tuple(sorted(forbidden, key=lambda item: item[0])))


def says_something(row: TermRow) -> bool:
    """Return whether a row has a term with a translation, or forbids a term."""
    return bool(row.forbidden) or sum(map(bool, row.terms)) >= 2


def _merge_rows(
    rows: Iterable[NumberedRow], multilingual: bool, unit: str
) -> tuple[list[NumberedRow], list[GlossaryFault]]:
    """Return the sound rows and the faults of the others. In a table of one direction, a term has only one row."""
    firsts: dict[TermRow | str, NumberedRow] = {}
    more_forbidden = defaultdict[TermRow | str, list[tuple[int, str]]](list)
    faults = []
    num_terms = 0
    for number, given in rows:
        row = cleaned_row(given)
        identity = row if multilingual or not row.terms[0] else row.terms[0]
        if message := _fault_of_row(row, multilingual):
            faults.append(GlossaryFault(number, message))
        elif identity not in firsts:
            firsts[identity] = number, row
            num_terms += len(row.all_terms)
        elif row != firsts[identity][1]:
            (source, target), (first_number, first) = row.terms, firsts[identity]
            more_forbidden[identity] += row.forbidden
            num_terms += len(row.forbidden)
            if not first.terms[1]:
                firsts[identity] = number, first._replace(terms=row.terms)
            elif target not in {"", first.terms[1]}:
                conflict = f"{target!r:.80}, after {first.terms[1]!r:.80} in {unit} {first_number:,}"
                faults.append(
                    GlossaryFault(number, f"gives {source!r:.80} a second translation, {conflict}. Keep one.")
                )
        if len(firsts) + len(faults) > MAX_ENTRIES:
            raise InputError(_TOO_MANY_ENTRIES)
        if num_terms > MAX_TERMS:
            raise InputError(_TOO_MANY_TERMS)
    for identity, forbidden in more_forbidden.items():
        number, row = firsts[identity]
        firsts[identity] = number, cleaned_row(TermRow(row.terms, (*row.forbidden, *forbidden)))
    return list(firsts.values()), faults


def _fault_of_row(row: TermRow, multilingual: bool) -> str | None:
    if not says_something(row) or (not multilingual and row.terms[1] and not row.terms[0]):
        return INCOMPLETE
    if not multilingual and row.forbidden_in(0):
        return "forbids a term of the source language. Only a translation can be forbidden."
    for term in row.all_terms:
        if not term:
            return "has a blank forbidden term. Remove it."
        if len(term) > MAX_TERM_CHARACTERS:
            return f"has a term of more than {MAX_TERM_CHARACTERS:,} characters. Shorten it."
        if _CONTROL_CHARACTER.search(term):
            return "has a line break or another control character in a term. Remove it."
    return None


def _contradictions(table: TermTable, rows: Sequence[NumberedRow], unit: str) -> Iterator[GlossaryFault]:
    """Yield a fault for each row whose translation is forbidden, for its term or everywhere, in whatever case."""
    # By the column and the forbidden term, and then by the column and the term for which it is, or None for all.
    forbidding = defaultdict[tuple[int, str], dict[tuple[int, str] | None, int]](dict)
    forbidding_rows = [(number, row) for number, row in rows if row.forbidden]
    if not forbidding_rows:
        return
    required = {(column, term.lower()) for _, row in rows for column, term in enumerate(row.terms)}
    for number, row in forbidding_rows:
        for column, term in row.forbidden:
            if (column, term.lower()) in required:
                sources = _sources(row, column) if any(row.terms) else [None]
                forbidding[column, term.lower()] |= dict.fromkeys(sources, number)
    for number, row in rows:
        for column, term in enumerate(row.terms):
            numbers = forbidding.get((column, term.lower()))
            sources = _sources(row, column) if numbers and (column or table.multilingual) else []
            if numbers and sources and (found := [numbers[source] for source in (*sources, None) if source in numbers]):
                where = "it also" if found[0] == number else f"{unit} {found[0]:,}"
                yield GlossaryFault(number, f"requires {term!r:.80}, which {where} forbids. Remove one of the two.")


def _sources(row: TermRow, target_column: int) -> list[tuple[int, str] | None]:
    """Return the row's terms in the other columns, in the form in which a sentence's words are compared with them."""
    return [
        (column, term if term.isupper() else term.lower())
        for column, term in enumerate(row.terms)
        if term and column != target_column
    ]
