"""Reading a glossary's terms from a file, in any format that a corpus may have."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.core.language_tags import Closeness, closeness, closest, fits, folded
from tolmach.ml.data.corpora.options import ImportOptions, ReadingOptions
from tolmach.ml.data.corpora.reader import TABLE_FORMATS, CorpusReader
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.corpora.term_checks import (
    INCOMPLETE,
    MAX_LANGUAGES,
    GlossaryFault,
    NumberedRow,
    ambiguity_warnings,
    check_languages,
    checked_table,
    require_entries,
    says_something,
)
from tolmach.ml.data.corpora.term_tables import TermRow, TermTable
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.formats.base import ReadRequest
from tolmach.ml.data.formats.detection import READERS
from tolmach.ml.data.formats.language_names import closest_tag
from tolmach.ml.data.formats.multilingual import tmx_units
from tolmach.ml.data.formats.tables.headings import parse_headings
from tolmach.ml.data.formats.tables.rows import ParsedTable

# A request waits while a glossary is read, so it may ask far less of the machine than a corpus.
_LIMITS = FileLimits(unpacked_bytes=50_000_000, lines=400_000, cells=2_000_000)
_MAX_FORBIDDEN_COLUMNS = 2 * MAX_LANGUAGES
_MAX_TAGS = 500  # that a TMX file may have, of which some are chosen
_MAX_LISTED_COLUMNS = 10
_FORBIDDEN_HEADING = re.compile(r"(?i)(.{0,40}?)(?<![a-z])forbidden(?:[ _](?:term|translation)s?)?(?![a-z])(.{0,40})")
_BETWEEN_FORBIDDEN = re.compile(r"[|\r\n]")
_YES, _NO = {"yes", "true", "1", "x"}, {"no", "false", "0", ""}
_NO_RESULT = "has a formula without a result. Open the workbook in a spreadsheet, and save it."
_UNEVEN = (
    "lacks a term or its translation, or has a cell too many. Put quote marks around a term with the separator in it, "
    "and give notes a column with a heading."
)


class GlossaryFile(NamedTuple):
    """What was read from a glossary's file."""

    table: TermTable
    warnings: list[str]  # what was guessed or left out


def read_glossary(
    content: bytes, name: str, languages: LanguagePair, options: ReadingOptions | None = None
) -> GlossaryFile:
    """Read a file's terms for one direction, or raise an `InputError` that lists all its faults."""
    tags = [languages.source, languages.target]
    with _reader(content, name, languages, options) as reader:
        request = _again(reader.requests[0])
        parsed = READERS[request.report.format](request) if _is_table(request) else None
        if isinstance(parsed, ParsedTable) and parsed.is_parallel and _forbidden_columns(parsed.headings(), languages):
            if len(reader.requests) > 1:
                raise InputError(f"{name} has several files, and a column of forbidden terms. Give one table.")
            _check_declared(parsed.declared, languages, name)
            report = request.report
            report.warnings += _encoding_warnings(request)
            forbidden = _forbidden_columns_of_pair(parsed, request)
            rows = _rows_of_table(parsed, parsed.positions[:2], forbidden, report)
        else:
            report = reader.report
            rows = _rows_of_corpus(reader, name)
        table = checked_table(tags, rows, unit="line", faults=_faults_of_rows(report))
    return GlossaryFile(require_entries(table), _warnings(report))


def read_multilingual_glossary(
    content: bytes, name: str, languages: Sequence[str] | None = None, options: ReadingOptions | None = None
) -> GlossaryFile:
    """Read a table with a column for each language, or a TMX file, as one table for all directions.

    Without `languages`, all that the file names are read. A row may have gaps.
    """
    if languages is not None:
        check_languages(languages)
    first_two = LanguagePair(source=languages[0], target=languages[1]) if languages else NO_LANGUAGES
    with _reader(content, name, first_two, options) as reader:
        request = reader.requests[0]
        report = request.report
        if len(reader.requests) > 1 or not (_is_table(request) or report.format == "tmx"):
            raise InputError(
                f"A multilingual glossary is read from one table or TMX file, which {name} is not. "
                "Give its source language and its target language."
            )
        tags, rows = (_read_tmx if report.format == "tmx" else _read_columns)(request, languages)
        table = checked_table(tags, rows, multilingual=True, unit="line", faults=_uneven_rows(report))
        report.warnings += _encoding_warnings(request)
    return GlossaryFile(require_entries(table), _warnings(report) + ambiguity_warnings(table))


@contextmanager
def _reader(
    content: bytes, name: str, languages: LanguagePair, options: ReadingOptions | None
) -> Iterator[CorpusReader]:
    """Yield a reader of the file, which has unpacked it and detected its format."""
    options = options or ReadingOptions()
    if options.format in {"text", "sgm", "images"}:
        raise InputError(f"A glossary cannot have the format {options.format}. Give a file that holds both languages.")
    with tempfile.TemporaryDirectory() as folder:
        file = TextFile(Path(folder, "glossary"), name)
        file.path.write_bytes(content)
        yield CorpusReader([file], languages, _LIMITS, ImportOptions(**dict(options)), is_table=True)


def _is_table(request: ReadRequest) -> bool:
    return request.report.format in TABLE_FORMATS


def _again(request: ReadRequest) -> ReadRequest:
    """Return a request to read the same file once more, with a report of its own."""
    return replace(request, report=ImportReport(format=request.report.format))


def _rows_of_corpus(reader: CorpusReader, name: str) -> Iterator[NumberedRow]:
    for example in reader.examples():
        yield example.line, TermRow((example.source, example.target))
    _check_declared(reader.declared, reader.languages, name)


def _check_declared(declared: LanguagePair, languages: LanguagePair, name: str) -> None:
    for tag, expected in (declared.source, languages.source), (declared.target, languages.target):
        if tag and closeness(tag, expected) == Closeness.NONE:
            raise InputError(f"{name} has terms in {tag}, but the glossary is {languages}. Check the languages.")


def _forbidden_columns(headings: Sequence[str], languages: LanguagePair) -> dict[int, str]:
    """Return the language of each column such as `forbidden (de)`, by its position. That of `forbidden` is empty."""
    columns = {}
    for position, heading in enumerate(headings):
        if match := _FORBIDDEN_HEADING.fullmatch(heading.strip()):
            rest = f"{match[1]} {match[2]}".strip(" _-:.()[]")
            if not rest or rest.isdecimal():
                columns[position] = ""
            elif language := parse_headings([rest], languages)[0].language:
                columns[position] = language
        if len(columns) > _MAX_FORBIDDEN_COLUMNS:
            raise InputError(f"A table may have at most {_MAX_FORBIDDEN_COLUMNS} columns of forbidden terms.")
    return columns


def _forbidden_columns_of_pair(table: ParsedTable, request: ReadRequest) -> dict[int, int]:
    """Return the positions of the columns that forbid terms of the target language, each with 1 for that side."""
    columns = _forbidden_columns(table.headings(), request.languages)
    is_turned_round = table.positions[1] < table.positions[0] and not request.options.columns
    if "" in columns.values() and (is_turned_round or len(request.report.declared_languages) > 2):
        raise _unnamed_forbidden_column(request.name, request.languages.target)
    closest_tags = closest(table.declared.target or request.languages.target, columns.values())
    return {position: 1 for position, language in columns.items() if language in {"", *closest_tags}}


def _unnamed_forbidden_column(name: str, language: str) -> InputError:
    return InputError(
        f"It is not clear which language the forbidden terms of {name} are in. "
        f"Name it in their heading, as in 'forbidden {language}'."
    )


def _rows_of_table(
    table: ParsedTable, positions: Sequence[int], forbidden: dict[int, int], report: ImportReport
) -> Iterator[NumberedRow]:
    """Yield the rows of these columns. `forbidden` has the place in `positions` of each forbidding column's language.

    Such a column lists forbidden terms. If it has only words such as `yes` and `no`, it marks the row's own term.
    """
    rows = [row for row in table.cells([*positions, *forbidden]) if any(row.cells)]
    are_flags = [
        {row.cells[index].strip().lower() for row in rows} <= _YES | _NO
        for index in range(len(positions), len(positions) + len(forbidden))
    ]
    for line, cells in rows:
        terms = [cell.strip() for cell in cells[: len(positions)]]
        forbidden_terms: list[tuple[int, str]] = []
        for cell, column, is_flag in zip(cells[len(positions) :], forbidden.values(), are_flags, strict=True):
            if not is_flag:
                forbidden_terms += [(column, term) for term in _BETWEEN_FORBIDDEN.split(cell) if term.strip()]
            elif cell.strip().lower() in _YES:
                forbidden_terms.append((column, terms[column]))
                terms[column] = ""
        row = TermRow(tuple(terms), tuple(forbidden_terms))
        if says_something(row):
            yield line, row
        elif any(terms):
            report.drop_blank(line)


def _read_columns(request: ReadRequest, languages: Sequence[str] | None) -> tuple[list[str], Iterator[NumberedRow]]:
    """Return the languages and the rows of a table, whose columns are chosen by the user or by their headings."""
    chosen = request.options.columns
    if not chosen:  # The reader of a corpus would ask which two of the languages are meant.
        request.options = request.options.model_copy(update={"columns": [1]})
    table = READERS[request.report.format](request)
    assert isinstance(table, ParsedTable)
    headings = table.headings()
    named = _languages_of_headings(headings, languages or (), request.languages)
    forbidding = _forbidden_columns(headings, request.languages)
    if chosen:
        positions = list(table.positions)
    elif languages and any(named):
        positions = [named.index(_tag_in_file(language, named, request.name)) for language in languages]
    elif languages:
        positions = [position for position in range(len(headings)) if position not in forbidding]
    else:
        positions = [named.index(language) for language in dict.fromkeys(filter(None, named))]
    tags = list(languages or (named[position] for position in positions))
    if len(tags) != len(set(positions)) or len(tags) < 2 or not all(tags):
        raise InputError(
            f"It is not clear which column of {request.name} is in which language. Name the languages in a header, "
            "or give the `languages` and their `columns` in the same order. For one direction, give the source "
            "language and the target language."
        )
    if "" in forbidding.values():
        raise _unnamed_forbidden_column(request.name, tags[-1])
    in_file = [named[position] or tag for position, tag in zip(positions, tags, strict=True)]
    forbidden = {
        position: in_file.index(tag)
        for position, language in forbidding.items()
        if (tag := closest_tag(language, in_file, request.name))
    }
    unread = [heading for n, heading in enumerate(headings) if heading.strip() and n not in {*positions, *forbidden}]
    if unread and not (chosen or languages):
        listed = join_choices(f"{heading!r:.40}" for heading in unread[:_MAX_LISTED_COLUMNS])
        request.report.warnings.append(f"Columns that were not read as a language: {listed}.")
    return tags, _rows_of_table(table, positions, forbidden, request.report)


def _languages_of_headings(headings: Sequence[str], languages: Sequence[str], first_two: LanguagePair) -> list[str]:
    """Return the language of each column, or an empty string. A heading may also repeat any of the user's tags."""
    given = {folded(language): language for language in languages}
    parsed = parse_headings(headings, first_two)
    return [given.get(folded(text), heading.language) for text, heading in zip(headings, parsed, strict=True)]


def _tag_in_file(language: str, file_tags: Sequence[str], name: str) -> str:
    tags = list(dict.fromkeys(filter(None, file_tags)))
    if tag := closest_tag(language, tags, name):
        return tag
    raise InputError(f"{name} has no text in {language}. Its languages are {join_choices(tags)}: choose from those.")


def _read_tmx(request: ReadRequest, languages: Sequence[str] | None) -> tuple[list[str], Iterator[NumberedRow]]:
    """Return the languages and the rows of a TMX file. Each unit may spell a language in its own way."""
    tag_sets = set[frozenset[str]]()
    file_tags: dict[str, None] = {}
    for unit in tmx_units(request.decoded()):
        unit_tags = dict.fromkeys(tag for tag, _ in unit.texts if tag)
        tag_sets.add(frozenset(unit_tags))
        file_tags |= unit_tags
        if len(file_tags) > _MAX_TAGS:
            raise InputError(f"{request.name} has more than {_MAX_TAGS} languages. Export only those that you need.")
    tags = list(languages or _without_spellings(list(file_tags), tag_sets))
    for language in tags:
        if not closest(language, file_tags):
            _tag_in_file(language, list(file_tags), request.name)
    # A tag goes to the column that it fits best, so `en-GB` fills `en` only if there is no column for itself.
    columns = {tag: [tags.index(language) for language in closest(tag, tags)] for tag in file_tags}

    def rows() -> Iterator[NumberedRow]:
        for unit in tmx_units(request.decoded()):
            terms, ranks = [""] * len(tags), [Closeness.NONE] * len(tags)
            for tag, text in unit.texts:
                for column in columns.get(tag, ()):
                    if text.strip() and closeness(tag, tags[column]) > ranks[column]:
                        terms[column], ranks[column] = text, closeness(tag, tags[column])
            if says_something(row := TermRow(tuple(terms))):
                yield unit.line, row
            else:
                request.report.drop_blank(unit.line)

    return tags, rows()


def _without_spellings(file_tags: list[str], tag_sets: set[frozenset[str]]) -> list[str]:
    """Return the tags but for those that spell a shorter one otherwise. Two that one unit has are two languages."""
    kept: list[str] = []
    for tag in sorted(file_tags, key=len):
        if all(not fits(tag, other) or any({tag, other} <= tags for tags in tag_sets) for other in kept):
            kept.append(tag)
        if len(kept) > MAX_LANGUAGES:
            return file_tags
    return [tag for tag in file_tags if tag in kept]


def _encoding_warnings(request: ReadRequest) -> list[str]:
    encoding = None if request.files[0].is_zip() else request.decoded().encoding
    if not (encoding and encoding.guessed):
        return []
    advice = "If its letters look wrong, add it again with its `encoding`."
    return [f"{request.name} is not UTF-8, and was read as {encoding.name}. {advice}"]


def _uneven_rows(report: ImportReport) -> Iterator[GlossaryFault]:
    yield from (GlossaryFault(line, _UNEVEN) for line in report.skipped_lines.get("uneven_row", ()))


def _faults_of_rows(report: ImportReport) -> Iterator[GlossaryFault]:
    """Yield the rows that a corpus would leave out. Only a termbase of more languages than two may have gaps."""
    yield from _uneven_rows(report)
    if report.format in TABLE_FORMATS and len(report.declared_languages) <= 2:
        incomplete = report.blank_lines + report.skipped_lines.get("error_value", [])
        yield from (GlossaryFault(line, INCOMPLETE) for line in incomplete)
        yield from (GlossaryFault(line, _NO_RESULT) for line in report.skipped_lines.get("formula_without_result", ()))


def _warnings(report: ImportReport) -> list[str]:
    """Return the import's warnings, and one about all that it has left out but for empty rows and headers."""
    counts = {cause: count for cause, count in report.skipped.items() if cause not in {"empty_row", "header"}}
    if not (counts or report.blank_pairs):
        return report.warnings
    left_out = report.model_copy(update={"skipped": counts}).describe_left_out()
    return [*report.warnings, f"Left out: {left_out}."]
