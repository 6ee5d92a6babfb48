"""Which format the files have, and which reader is for it."""

import json
import re
from collections.abc import Callable

from tolmach.ml.corpora.formats import aligned, jsonl, po, separated, sgm, tmx, wmt_xml, xliff, xlsx
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.options import Format
from tolmach.ml.errors import InputError

READERS: dict[Format, Callable[[Request], Reading]] = {
    "text": aligned.read,
    "tsv": separated.read_tsv,
    "csv": separated.read_csv,
    "xlsx": xlsx.read,
    "jsonl": jsonl.read,
    "tmx": tmx.read,
    "xliff": xliff.read,
    "po": po.read,
    "sgm": sgm.read,
    "wmt_xml": wmt_xml.read,
}
ENDINGS: dict[str, Format] = {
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
_ROOTS: dict[str, Format] = {
    "tmx": "tmx",
    "xliff": "xliff",
    "dataset": "wmt_xml",
    **dict.fromkeys(["srcset", "refset", "tstset", "mteval"], "sgm"),
}
_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?([\w.-]+)", re.DOTALL)
_PO = re.compile(r'(?:\s|#[^\r\n]*)*+(?:msgctxt|msgid)\s+"')


def detect_format(request: Request) -> Format:
    if request.options.format:
        formats = [request.options.format] * len(request.sources)
    else:
        formats = [_by_content(request, n) or _by_ending(request, n) for n in range(len(request.sources))]
    if len(formats) == 1:
        return _table_or_text(request, formats[0]) if not request.options.format else formats[0]
    if set(formats) in ({"text"}, {"sgm"}):
        return formats[0]
    source, own = next((source, own) for source, own in zip(request.sources, formats, strict=True) if own != "text")
    raise InputError(
        f"{source.name} is {own}, which cannot be aligned with the other files. Add it as a corpus of its own: a "
        "recipe can train on several. If each file has one sentence a line, give the format text."
    )


def _by_content(request: Request, number: int) -> Format | None:
    if request.sources[number].is_zip():  # any other archive has been opened
        return "xlsx"
    head = next(request.text(number).chunks(), "").lstrip("\ufeff \t\r\n")
    if root := _ROOT.match(head):
        if root[1].lower() in _ROOTS:
            return _ROOTS[root[1].lower()]
        if head.startswith("<?xml") or request.sources[number].bare_name.suffix.lower() == ".xml":
            raise InputError(
                f"{request.sources[number].name} is XML with the root <{root[1]}>, which is not TMX, XLIFF or a WMT "
                "test set. Export it as one of those, or give the format text."
            )
    if _PO.match(head):
        return "po"
    try:
        record = json.loads(re.split(r"[\r\n]", head, maxsplit=1)[0])
    except (ValueError, RecursionError):
        return None
    return "jsonl" if isinstance(record, dict) and record and len(request.sources) == 1 else None


def _by_ending(request: Request, number: int) -> Format:
    return ENDINGS.get(request.sources[number].bare_name.suffix.lower(), "text")


def _table_or_text(request: Request, by_name: Format) -> Format:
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
    if (headed and (expected or not request.given.source)) or (by_name == "tsv" and request.given.target):
        return "csv"
    return by_name
