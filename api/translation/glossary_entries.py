"""Making and deleting a glossary, whichever protocol asks."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal

from fastapi import HTTPException
from sqlalchemy.orm import Session

from tolmach.api.dependents import require_glossary_unneeded
from tolmach.ml.errors import InputError
from tolmach.store import audit, glossaries, keys
from tolmach.store.database import take_turns
from tolmach.store.tables import Glossary, Key

MAX_ENTRIES = 50_000
MAX_TERM_CHARACTERS = 1024

_SEPARATOR_NOTE = re.compile(r"sep=.\n")  # Excel's
_ALL_QUOTED = re.compile(r'"[^\t]*"(?:\t"[^\t]*")+\n?')

Entry = tuple[str, str, str]  # its place, for messages; its source; its target


def from_table(text: str, languages: tuple[str, str], form: Literal["tsv", "csv"] | None = None) -> Iterator[Entry]:
    """The first two columns. A first row that names the languages, or says source and target, is a header."""
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
    if lines and _SEPARATOR_NOTE.fullmatch(lines[0]):
        lines[0] = "\n"
    separator = {"tsv": "\t", "csv": ",", None: max("\t;,", key=lambda own: sum(own in line for line in lines))}[form]
    # In TSV a quote mark is text, unless a program has put them around every cell.
    quoted = separator != "\t" or (not form and all(_ALL_QUOTED.fullmatch(own) for own in lines if own.strip()))
    rows = csv.reader(lines, delimiter=separator, quotechar='"' if quoted else None, strict=True, skipinitialspace=True)
    headers, order = {("source", "target"), (languages[0].lower(), languages[1].lower())}, 1
    try:
        for n, cells in enumerate(row for row in rows if any(map(str.strip, row))):
            source, target = (*map(str.strip, cells), "")[:2][::order]
            if (
                not n
                and not form
                and (names := (source.lower(), target.lower())) in {*headers, *(own[::-1] for own in headers)}
            ):
                order = 1 if names in headers else -1
            else:
                yield f"Line {rows.line_num:,}", source, target
    except csv.Error as error:
        raise InputError(f"Line {rows.line_num:,} of the glossary is not CSV: {error}.") from None


def checked(entries: Iterable[Entry]) -> dict[str, str]:
    terms: dict[str, str] = {}
    for place, *sides in entries:
        source, target = (unicodedata.normalize("NFC", side.strip()) for side in sides)
        if fault := _fault(source) or _fault(target):
            raise InputError(f"{place} of the glossary {fault}")
        if terms.setdefault(source, target) != target:
            raise InputError(f"{place} of the glossary gives {source!r} a second translation. Keep one.")
        if len(terms) > MAX_ENTRIES:
            raise InputError(f"A glossary may have at most {MAX_ENTRIES:,} entries. Split it.")
    if not terms:
        raise InputError("The glossary has no entries. Give a term and its translation on each line.")
    return terms


def create(db: Session, key: Key, name: str, languages: tuple[str, str], entries: Iterable[Entry]) -> Glossary:
    terms = checked(entries)
    glossary = Glossary(
        name=name,
        source_language=languages[0],
        target_language=languages[1],
        size=len(terms),
        entries=list(map(list, terms.items())),
        key_id=key.id,
    )
    db.add(glossary)
    db.flush()
    return glossary


def _fault(term: str) -> str | None:
    if not term:
        return "lacks a term or its translation. Give both in the first two columns, and no title above them."
    if len(term) > MAX_TERM_CHARACTERS:
        return f"has a term of more than {MAX_TERM_CHARACTERS:,} characters. Shorten it."
    if any(unicodedata.category(character) in {"Cc", "Zl", "Zp"} for character in term):
        return "has a line break or another control character in a term. Remove it."
    return None


def delete(db: Session, key: Key, reference: str) -> None:
    take_turns(db, "pins")  # or a job could name it this moment
    glossary = glossaries.get(db, reference, key)
    if glossary.key_id != key.id and not keys.allows(key, "train"):
        raise HTTPException(
            403, "Another key has made this glossary. Deleting it needs that key, or the scope 'train'."
        )
    require_glossary_unneeded(db, glossary)
    db.delete(glossary)
    audit.note(db, key, "glossary.delete", glossary.id)
