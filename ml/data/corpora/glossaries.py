"""Reading and checking the terms of a glossary, from a file in any format that a corpus may have."""

import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness
from tolmach.ml.data.corpora.options import ImportOptions, ReadingOptions
from tolmach.ml.data.corpora.reader import TABLE_FORMATS, CorpusReader
from tolmach.ml.data.corpora.report import MAX_LISTED_LINES, ImportReport
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, composed

MAX_ENTRIES = 50_000
MAX_TERM_CHARACTERS = 1024

# A request waits while a glossary is read, so it may ask far less of the machine than a corpus.
_LIMITS = FileLimits(unpacked_bytes=50_000_000, lines=400_000, cells=2_000_000)
_INCOMPLETE = "lacks a term or its translation. Give both, or remove it."
_NO_RESULT = "has a formula without a result. Open the workbook in a spreadsheet, and save it."
_UNEVEN = (
    "lacks a term or its translation, or has a cell too many. Put quote marks around a term with the separator in it, "
    "and give notes a column with a heading."
)


class GlossaryEntry(NamedTuple):
    """A term and its translation as the user has given them, before any check."""

    number: int  # of its line, or its place in a list
    source: str
    target: str


class GlossaryFault(NamedTuple):
    """What is wrong with one entry of a glossary."""

    number: int  # of the entry
    message: str  # what follows `Line 3`


class GlossaryFile(NamedTuple):
    """What was read from a glossary's file."""

    terms: dict[str, str]  # each with its translation
    warnings: list[str]  # what was guessed or left out


def read_glossary(
    content: bytes, name: str, languages: LanguagePair, options: ReadingOptions | None = None
) -> GlossaryFile:
    """Read a file's terms, or raise an `InputError` that lists all its faults."""
    options = options or ReadingOptions()
    if options.format in {"text", "sgm", "images"}:
        raise InputError(f"A glossary cannot have the format {options.format}. Give a file that holds both languages.")
    with tempfile.TemporaryDirectory() as folder:
        file = TextFile(Path(folder, "glossary"), name)
        file.path.write_bytes(content)
        reader = CorpusReader([file], languages, _LIMITS, ImportOptions(**dict(options)), is_table=True)
        entries = (GlossaryEntry(example.line, example.source, example.target) for example in reader.examples())
        terms, faults = _collect_terms(entries, "line")
    sides = (reader.declared.source, languages.source), (reader.declared.target, languages.target)
    for declared, expected in sides:
        if declared and closeness(declared, expected) == Closeness.NONE:
            raise InputError(f"{name} has terms in {declared}, but the glossary is {languages}. Check the languages.")
    _refuse_faults(terms, [*faults, *_faults_of_rows(reader.report)], "line")
    return GlossaryFile(terms, _warnings(reader.report))


def read_glossary_text(table: str, languages: LanguagePair, options: ReadingOptions | None = None) -> GlossaryFile:
    """Read the terms of a table that is text already."""
    options = (options or ReadingOptions()).model_copy(update={"encoding": "utf-8"})
    return read_glossary(table.encode(), "The table", languages, options)


def checked_terms(
    entries: Iterable[GlossaryEntry], unit: str = "entry", faults: Iterable[GlossaryFault] = ()
) -> dict[str, str]:
    """Return each term's translation, or raise an `InputError` that lists all that is wrong with the entries.

    `unit` is what messages call an entry, and `faults` are any that the caller has found already.
    """
    terms, entry_faults = _collect_terms(entries, unit)
    _refuse_faults(terms, [*entry_faults, *faults], unit)
    return terms


def _collect_terms(entries: Iterable[GlossaryEntry], unit: str) -> tuple[dict[str, str], list[GlossaryFault]]:
    """Return the sound terms with their translations, and the faults of the other entries."""
    first_entries: dict[str, GlossaryEntry] = {}
    faults = []
    for number, *sides in entries:
        source, target = (composed(str(side).strip()) for side in sides)
        if message := _fault_of_term(source) or _fault_of_term(target):
            faults.append(GlossaryFault(number, message))
        elif source not in first_entries:
            first_entries[source] = GlossaryEntry(number, source, target)
        elif first_entries[source].target != target:
            first = first_entries[source]
            conflict = f"{target!r:.80}, after {first.target!r:.80} in {unit} {first.number:,}"
            faults.append(GlossaryFault(number, f"gives {source!r:.80} a second translation, {conflict}. Keep one."))
        if len(first_entries) + len(faults) > MAX_ENTRIES:
            raise InputError(f"A glossary may have at most {MAX_ENTRIES:,} entries. Split it.")
    return {source: entry.target for source, entry in first_entries.items()}, faults


def _fault_of_term(term: str) -> str | None:
    if not term:
        return _INCOMPLETE
    if len(term) > MAX_TERM_CHARACTERS:
        return f"has a term of more than {MAX_TERM_CHARACTERS:,} characters. Shorten it."
    if any(unicodedata.category(character) in {"Cc", "Zl", "Zp"} for character in term):
        return "has a line break or another control character in a term. Remove it."
    return None


def _faults_of_rows(report: ImportReport) -> Iterator[GlossaryFault]:
    """Yield the rows that a corpus would leave out. Only a termbase of more languages than two may have gaps."""
    yield from (GlossaryFault(line, _UNEVEN) for line in report.skipped_lines.get("uneven_row", ()))
    if report.format in TABLE_FORMATS and len(report.declared_languages) <= 2:
        incomplete = report.blank_lines + report.skipped_lines.get("error_value", [])
        yield from (GlossaryFault(line, _INCOMPLETE) for line in incomplete)
        yield from (GlossaryFault(line, _NO_RESULT) for line in report.skipped_lines.get("formula_without_result", ()))


def _warnings(report: ImportReport) -> list[str]:
    """Return the import's warnings, and one about all that it has left out but for empty rows and headers."""
    counts = {cause: count for cause, count in report.skipped.items() if cause not in {"empty_row", "header"}}
    if not (counts or report.blank_pairs):
        return report.warnings
    left_out = report.model_copy(update={"skipped": counts}).describe_left_out()
    return [*report.warnings, f"Left out: {left_out}."]


def _refuse_faults(terms: dict[str, str], faults: list[GlossaryFault], unit: str) -> None:
    """Raise an `InputError` with a line for each fault, or one that says that there are no terms."""
    lines = [f"{unit.title()} {number:,} of the glossary {message}" for number, message in sorted(faults)]
    if len(lines) > MAX_LISTED_LINES:
        lines[MAX_LISTED_LINES:] = ["There are more faults. Check the `columns` and the languages."]
    if lines:
        raise InputError("\n".join(lines))
    if not terms:
        raise InputError("The glossary has no entries. Give a term and its translation on each line.")
