"""Which format the files have, and which reader is for it."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.options import MAX_REFERENCES, CorpusFormat
from tolmach.ml.data.formats import aligned, language_names, po, sgm, tmx, wmt_xml
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, named_by
from tolmach.ml.data.formats.tables import jsonl, separated, xlsx
from tolmach.ml.data.formats.xliff import reader

READERS: dict[CorpusFormat, Callable[[ReadRequest], ParsedCorpus]] = {
    "text": aligned.read,
    "tsv": separated.read_tsv,
    "csv": separated.read_csv,
    "xlsx": xlsx.read,
    "jsonl": jsonl.read,
    "tmx": tmx.read,
    "xliff": reader.read,
    "po": po.read,
    "sgm": sgm.read,
    "wmt_xml": wmt_xml.read,
}
ENDINGS: dict[str, CorpusFormat] = {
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
_ROOTS: dict[str, CorpusFormat] = {
    "tmx": "tmx",
    "xliff": "xliff",
    "dataset": "wmt_xml",
    **dict.fromkeys(["srcset", "refset", "tstset", "mteval"], "sgm"),
}
_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?([\w.-]+)", re.DOTALL)
_PO = re.compile(r'(?:\s|#[^\r\n]*)*+(?:msgctxt|msgid)\s+"')


def plan_readings(request: ReadRequest) -> list[ReadRequest]:
    """Return a request for each file that holds both languages, or one for aligned files. Each report has a format."""
    singles = [request.of(source) for source in request.sources]
    if request.options.format:
        formats = [request.options.format] * len(singles)
    elif len(singles) == 1:
        formats = [_table_or_text(request, _by_content(request) or _by_ending(request))]
    else:
        formats = _formats_of_several(request, singles)
    if set(formats) in ({"text"}, {"sgm"}):
        if len(singles) > 1 + MAX_REFERENCES:
            raise InputError(f"A corpus has a source and at most {MAX_REFERENCES} references. Give fewer files.")
        request.report.format = formats[0]
        return [request]
    for single, format in zip(singles, formats, strict=True):
        if format in {"text", "sgm"}:
            other = next(own for own, its in zip(singles, formats, strict=True) if its != format)
            raise InputError(
                f"{single.name} holds one language, but {other.name} is of another kind, so they cannot be aligned. "
                "Add each as a corpus of its own. If each file has one sentence a line, give the format text."
            )
        single.report.format = format
    return singles


def _formats_of_several(request: ReadRequest, singles: list[ReadRequest]) -> list[CorpusFormat]:
    """Tell tables that are called .txt from line-aligned text, whose whole lines would otherwise be paired."""
    options = request.options
    formats = [_by_content(single) or _by_ending(single) for single in singles]
    if options.separator or options.columns:
        return [_as_table(single, format) for single, format in zip(singles, formats, strict=True)]
    separators = [
        separated.apparent_separator(single.text()) if format == "text" else None
        for single, format in zip(singles, formats, strict=True)
    ]
    is_named = _are_named_by_language(request)
    if is_named and not all(separators) and all(_by_ending(single) == "text" for single in singles):
        return ["text" if format == "jsonl" else format for format in formats]
    is_clear = [
        separator == "\t" or (separator is not None and separator in separated.separators_of_header(single))
        for single, separator in zip(singles, separators, strict=True)
    ]
    if all(separators) and (is_named or not all(is_clear)):
        raise InputError(
            f"The lines of {request.name} and {singles[1].name} have {separators[0]!r} between texts, as the rows of a "
            "table do. If each file is a table, give the `separator`. If each has one sentence a line, give the format "
            "text."
        )
    return [
        _as_table(single, format) if is_table or format != "text" else "text"
        for single, format, is_table in zip(singles, formats, is_clear, strict=True)
    ]


def _are_named_by_language(request: ReadRequest) -> bool:
    named = named_by(request.sources)
    endings = {language_names.ending(source.bare_name) for source in request.sources[:2]}
    has_two = bool(named.source and named.target and named.source != named.target)
    return has_two or endings == {request.given.source, request.given.target}


def _as_table(request: ReadRequest, by_name: CorpusFormat) -> CorpusFormat:
    return _table_or_text(replace(request, is_table=True), by_name)


def _by_content(request: ReadRequest) -> CorpusFormat | None:
    source = request.sources[0]
    if source.is_zip():  # any other archive has been opened
        return "xlsx"
    head = next(request.text().chunks(), "").lstrip("\ufeff \t\r\n")
    if root := _ROOT.match(head):
        if root[1].lower() in _ROOTS:
            return _ROOTS[root[1].lower()]
        if head.startswith("<?xml") or source.bare_name.suffix.lower() == ".xml":
            raise InputError(
                f"{source.name} is XML with the root <{root[1]}>, which is not TMX, XLIFF or a WMT test set. "
                "Export it as one of those, or give the format text."
            )
    if _PO.match(head):
        return "po"
    try:
        record = json.loads(re.split(r"[\r\n]", head, maxsplit=1)[0])
    except (ValueError, RecursionError):
        return None
    return "jsonl" if isinstance(record, dict) and record else None


def _by_ending(request: ReadRequest) -> CorpusFormat:
    return ENDINGS.get(request.sources[0].bare_name.suffix.lower(), "text")


def _table_or_text(request: ReadRequest, by_name: CorpusFormat) -> CorpusFormat:
    """Tables are often called .txt, and spreadsheets put semicolons into a .tsv."""
    options = request.options
    if by_name not in {"text", "tsv", "csv"}:
        return by_name
    if options.separator:
        return "tsv" if len(options.separator) > 1 or (options.separator == "\t" and by_name != "csv") else "csv"
    if by_name == "csv":
        return "csv"
    expected = by_name == "tsv" or bool(request.given.target or options.columns or options.fields or options.header)
    headed = separated.separators_of_header(request)
    if "\t" in headed:  # Quote marks around a heading are not text, so nor are those around the other cells.
        return "tsv" if separated.has_plain_header(request) else "csv"
    if separated.tabbed_share(request.text()) > (0.3 if expected else 0.9):
        return "tsv"
    if headed and (expected or not request.given.source):
        return "csv"
    if request.is_table or (by_name == "tsv" and request.given.target):
        return "csv"
    return by_name
