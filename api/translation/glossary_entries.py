"""Making and deleting a glossary, whichever protocol asks."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal

from fastapi import HTTPException
from sqlalchemy.orm import Session

from tolmach.ml.errors import InputError
from tolmach.store import glossaries, keys
from tolmach.store.tables import Glossary, Key

MAX_ENTRIES = 50_000
MAX_TERM_CHARACTERS = 1024

Entry = tuple[str, str, str]  # its place, for messages; its source; its target


def from_table(text: str, languages: tuple[str, str], form: Literal["tsv", "csv"] | None = None) -> Iterator[Entry]:
    """The first two columns. A first row that names the languages, or says source and target, is a header."""
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
    if form == "tsv" or (form is None and "\t" in text):
        rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    else:
        semicolons = form is None and sum(";" in line for line in lines) >= max(sum("," in line for line in lines), 1)
        rows = csv.reader(lines, delimiter=";" if semicolons else ",", strict=True, skipinitialspace=True)
    headers = {("source", "target"), (languages[0].lower(), languages[1].lower())}
    try:
        for n, cells in enumerate(row for row in rows if any(map(str.strip, row))):
            source, target = (*map(str.strip, cells), "")[:2]
            if n or (source.lower(), target.lower()) not in headers:
                yield f"Line {rows.line_num:,}", source, target
    except csv.Error as error:
        raise InputError(f"Line {rows.line_num:,} of the glossary is not CSV: {error}.") from None


def create(db: Session, key: Key, name: str, languages: tuple[str, str], entries: Iterable[Entry]) -> Glossary:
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
        return "lacks a term or its translation. Give both, with a tab, a comma or a semicolon between."
    if len(term) > MAX_TERM_CHARACTERS:
        return f"has a term of more than {MAX_TERM_CHARACTERS:,} characters. Shorten it."
    if any(unicodedata.category(character) in {"Cc", "Zl", "Zp"} for character in term):
        return "has a line break or another control character in a term. Remove it."
    return None


def delete(db: Session, key: Key, reference: str) -> None:
    glossary = glossaries.get(db, reference)
    if glossary.key_id != key.id and not keys.allows(key, "train"):
        raise HTTPException(
            403, "Another key has made this glossary. Deleting it needs that key, or the scope 'train'."
        )
    db.delete(glossary)
