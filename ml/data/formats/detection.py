"""Which format a user's files have, and which reader is for it."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.options import MAX_REFERENCES, CorpusFormat
from tolmach.ml.data.formats.aligned import read_aligned
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, languages_from_names
from tolmach.ml.data.formats.language_names import language_ending
from tolmach.ml.data.formats.multilingual import read_tmx, read_wmt_xml
from tolmach.ml.data.formats.po import read_po
from tolmach.ml.data.formats.sgm import read_sgm
from tolmach.ml.data.formats.tables import separated
from tolmach.ml.data.formats.tables.jsonl import read_jsonl
from tolmach.ml.data.formats.tables.xlsx import read_xlsx
from tolmach.ml.data.formats.xliff.reader import read_xliff

READERS: dict[CorpusFormat, Callable[[ReadRequest], ParsedCorpus]] = {
    "text": read_aligned,
    "tsv": separated.read_tsv,
    "csv": separated.read_csv,
    "xlsx": read_xlsx,
    "jsonl": read_jsonl,
    "tmx": read_tmx,
    "xliff": read_xliff,
    "po": read_po,
    "sgm": read_sgm,
    "wmt_xml": read_wmt_xml,
}
_FORMATS_BY_ENDING: dict[str, CorpusFormat] = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
    ".xlsx": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".tmx": "tmx",
    ".xlf": "xliff",
    ".xliff": "xliff",
    ".po": "po",
    ".pot": "po",
    ".sgm": "sgm",
    ".sgml": "sgm",
}
_FORMATS_BY_ROOT: dict[str, CorpusFormat] = {
    "tmx": "tmx",
    "xliff": "xliff",
    "dataset": "wmt_xml",
    **dict.fromkeys(["srcset", "refset", "tstset", "mteval"], "sgm"),
}
_ALIGNED_FORMATS = {"text", "sgm"}  # which have a file for each language
_ROOT_ELEMENT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?([\w.-]+)", re.DOTALL
)
_PO_START = re.compile(r'(?:\s|#[^\r\n]*)*+(?:msgctxt|msgid)\s+"')


def split_by_format(request: ReadRequest) -> list[ReadRequest]:
    """Detect the files' formats. Return one request for each file with both languages, or one for all aligned files.

    Each request's report has its format. Raises `InputError` for a mixture of the two kinds.
    """
    singles = [request.for_file(file) for file in request.files]
    if request.options.format:
        formats = [request.options.format] * len(singles)
    elif len(singles) == 1:
        formats = [_table_or_text(request, _apparent_format(request))]
    else:
        formats = _formats_of_several(request, singles)

    if len(set(formats)) == 1 and formats[0] in _ALIGNED_FORMATS:
        if len(singles) > 1 + MAX_REFERENCES:
            raise InputError(f"A corpus has a source and at most {MAX_REFERENCES} references. Give fewer files.")
        request.report.format = formats[0]
        return [request]

    for single, format in zip(singles, formats, strict=True):
        single.report.format = format
    for single in singles:
        if single.report.format in _ALIGNED_FORMATS:
            differing = next(candidate for candidate in singles if candidate.report.format != single.report.format)
            raise InputError(
                f"{single.name} holds one language, but {differing.name} is of another kind, so they cannot be "
                "aligned. Add each as a corpus of its own. If each file has one sentence a line, give the format text."
            )
    return singles


def _formats_of_several(request: ReadRequest, singles: list[ReadRequest]) -> list[CorpusFormat]:
    """Tell tables that are called .txt from line-aligned text, whose whole lines would otherwise be paired."""
    formats = [_apparent_format(single) for single in singles]
    if request.options.separator or request.options.columns:
        return list(map(_table_format, singles, formats))

    separators = [
        separated.apparent_separator(single.decoded()) if format == "text" else None
        for single, format in zip(singles, formats, strict=True)
    ]
    are_named_by_language = _are_named_by_language(request)
    if are_named_by_language and not all(separators) and all(_by_ending(single) == "text" for single in singles):
        return ["text" if format == "jsonl" else format for format in formats]  # a sentence may be a JSON object

    are_surely_tables = [
        separator == "\t" or (separator is not None and separator in separated.separators_of_header(single))
        for single, separator in zip(singles, separators, strict=True)
    ]
    if all(separators) and (are_named_by_language or not all(are_surely_tables)):
        raise InputError(
            f"The lines of {request.name} and {singles[1].name} have {separators[0]!r} between texts, as the rows of a "
            "table do. If each file is a table, give the `separator`. If each has one sentence a line, give the format "
            "text."
        )
    return [
        _table_format(single, format) if is_table or format != "text" else "text"
        for single, format, is_table in zip(singles, formats, are_surely_tables, strict=True)
    ]


def _are_named_by_language(request: ReadRequest) -> bool:
    """Return whether the first two files' names show two languages, or end in the labels that the user has named."""
    named = languages_from_names(request.files)
    if named.source and named.target and named.source != named.target:
        return True
    endings = {language_ending(file.bare_name) for file in request.files[:2]}
    return endings == {request.languages.source, request.languages.target}


def _apparent_format(request: ReadRequest) -> CorpusFormat:
    return _by_content(request) or _by_ending(request)


def _by_content(request: ReadRequest) -> CorpusFormat | None:
    """Return the format that the start of a file shows. Plain text and separated values show none."""
    file = request.files[0]
    if file.is_zip():  # any other archive has been opened
        return "xlsx"
    head = next(request.decoded().chunks(), "").lstrip("\ufeff \t\r\n")
    if root := _ROOT_ELEMENT.match(head):
        if root[1].lower() in _FORMATS_BY_ROOT:
            return _FORMATS_BY_ROOT[root[1].lower()]
        if head.startswith("<?xml") or file.bare_name.suffix.lower() == ".xml":
            raise InputError(
                f"{file.name} is XML with the root <{root[1]}>, which is not TMX, XLIFF or a WMT test set. "
                "Export it as one of those, or give the format text."
            )
    if _PO_START.match(head):
        return "po"
    first_line = re.split(r"[\r\n]", head, maxsplit=1)[0]
    try:
        record = json.loads(first_line)
    except (ValueError, RecursionError):
        return None
    return "jsonl" if isinstance(record, dict) and record else None


def _by_ending(request: ReadRequest) -> CorpusFormat:
    return _FORMATS_BY_ENDING.get(request.files[0].bare_name.suffix.lower(), "text")


def _table_format(request: ReadRequest, apparent: CorpusFormat) -> CorpusFormat:
    """Return the format of a file that is known not to have one sentence a line."""
    return _table_or_text(replace(request, is_table=True), apparent)


def _table_or_text(request: ReadRequest, apparent: CorpusFormat) -> CorpusFormat:
    """Choose among plain text, TSV and CSV. Tables are often called .txt, and spreadsheets put `;` into a .tsv."""
    options, languages = request.options, request.languages
    if apparent not in {"text", "tsv", "csv"}:
        return apparent
    if options.separator:
        is_tsv = len(options.separator) > 1 or (options.separator == "\t" and apparent != "csv")
        return "tsv" if is_tsv else "csv"
    if apparent == "csv":
        return "csv"
    expects_table = apparent == "tsv" or bool(languages.target or options.columns or options.fields or options.header)
    header_separators = separated.separators_of_header(request)
    if "\t" in header_separators:  # Quote marks around a heading are not text, so nor are those around other cells.
        return "tsv" if separated.has_plain_header(request) else "csv"
    if separated.tabbed_share(request.decoded()) > (0.3 if expects_table else 0.9):
        return "tsv"
    if header_separators and (expects_table or not languages.source):
        return "csv"
    if request.is_table or (apparent == "tsv" and languages.target):
        return "csv"
    return apparent
