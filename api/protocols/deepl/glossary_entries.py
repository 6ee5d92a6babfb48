"""The entries of a glossary in DeepL's two formats, which have no header and a fixed order of columns."""

import csv
import io
from typing import Literal

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import Closeness, closeness, is_natural
from tolmach.ml.data.corpora.term_checks import GlossaryFault, checked_table, require_entries
from tolmach.ml.data.corpora.term_tables import Direction, TermRow, TermTable

_TOO_MANY_CELLS = (
    "has more cells than a term, its translation and their languages. Quote a term that has a comma in it."
)


def read_terms(text: str, languages: tuple[str, str], format: Literal["tsv", "csv"]) -> TermTable:
    """Return a table of the terms. An entry may go on to name its languages, and counts only if they are these."""
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None)
    if format == "tsv":
        rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    else:
        rows = csv.reader(lines, strict=True, skipinitialspace=True)
    entries, faults = [], []
    try:
        for cells in rows:
            padded = [cell.strip() for cell in cells] + [""] * 4
            source, target, *entry_languages = padded[:4]
            if any(entry_languages) and not all(map(is_natural, entry_languages)):
                faults.append(GlossaryFault(rows.line_num, _TOO_MANY_CELLS))
            elif (source or target) and _applies_to(entry_languages, languages):
                entries.append((rows.line_num, TermRow((source, target))))
    except csv.Error as error:
        raise InputError(f"Line {rows.line_num:,} of the glossary is not {format.upper()}: {error}.") from None
    return require_entries(checked_table(languages, entries, unit="line", faults=faults))


def write_terms(direction: Direction) -> str:
    """Return a direction's terms and their translations as TSV, which has no place for forbidden terms."""
    return "\n".join(f"{entry.source}\t{entry.target}" for entry in direction.entries() if entry.target)


def _applies_to(entry_languages: list[str], languages: tuple[str, str]) -> bool:
    """Return whether an entry names no languages, or those of its glossary."""
    return not any(entry_languages) or Closeness.NONE not in map(closeness, entry_languages, languages)
