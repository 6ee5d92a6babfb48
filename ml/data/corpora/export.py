"""A stored corpus as a file again."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.formats.tables.formulas import own_header, shielded
from tolmach.ml.data.formats.tables.quoting import quoted

ExportFormat = Literal["tsv", "jsonl", "tmx"]

_PIECES_PER_CHUNK = 1000
_NOT_IN_TSV = re.compile(r"\r\n|[\t\n\r]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export(corpus: Corpus, format: ExportFormat) -> Iterator[bytes]:
    """It refuses when it is called, and not at the first chunk, by when a download has begun."""
    if corpus.manifest.images:
        raise InputError(f"The corpus holds images, which {format} cannot. Each can be fetched as a PNG file.")
    if corpus.manifest.fields and not WRITERS[format].holds_fields:
        others = " or ".join(name for name, writer in WRITERS.items() if writer.holds_fields)
        raise InputError(
            f"The corpus has source fields ({', '.join(corpus.manifest.fields)}), which {format} cannot hold. "
            f"Export it as {others}."
        )
    return _chunks(WRITERS[format].pieces(corpus))


def _chunks(pieces: Iterator[str]) -> Iterator[bytes]:
    while chunk := "".join(islice(pieces, _PIECES_PER_CHUNK)):
        yield chunk.encode()


def _tsv(corpus: Corpus) -> Iterator[str]:
    references = corpus.manifest.references if corpus.languages.target else 0
    header = own_header(corpus.languages, references, corpus.manifest.fields)
    yield "\ufeff" + "\t".join(header) + "\n"  # Excel tells UTF-8 by the BOM
    for example in corpus:
        cells = [example.source, *example.references, *[""] * references][: 1 + references]
        cells += [example.fields.get(name, "") for name in corpus.manifest.fields]
        yield "\t".join(quoted(shielded(_NOT_IN_TSV.sub(" ", cell))) for cell in cells) + "\n"


def _jsonl(corpus: Corpus) -> Iterator[str]:
    languages = {"source_language": corpus.languages.source, "target_language": corpus.languages.target}
    for example in corpus:
        texts = {
            "source": example.source,
            "target": example.target,
            "other_targets": example.other_targets,
            "fields": example.fields,
        }
        record = json.dumps({key: value for key, value in (texts | languages).items() if value}, ensure_ascii=False)
        # Some readers end a line at these too.
        yield re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", record) + "\n"


def _tmx(corpus: Corpus) -> Iterator[str]:
    source, target = corpus.languages.source, corpus.languages.target
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        '<header creationtool="Tolmach" creationtoolversion="1" segtype="sentence" o-tmf="Tolmach" adminlang="en" '
        f'srclang={quoteattr(source)} datatype="plaintext"/>\n<body>\n'
    )
    for example in corpus:
        variants = [(source, example.source), *((target, text) for text in example.references if target)]
        yield f"<tu>{''.join(_variant(language, text) for language, text in variants)}</tu>\n"
    yield "</body>\n</tmx>\n"


def _variant(language: str, text: str) -> str:
    segment = escape(_NOT_IN_XML.sub(" ", text), {"\r": "&#13;"})  # a parser would make LF of a bare CR
    return f"<tuv xml:lang={quoteattr(language)}><seg>{segment}</seg></tuv>"


class Writer(NamedTuple):
    media_type: str
    pieces: Callable[[Corpus], Iterator[str]]
    holds_fields: bool = True


WRITERS: dict[ExportFormat, Writer] = {
    "tsv": Writer("text/tab-separated-values", _tsv),
    "jsonl": Writer("application/jsonl", _jsonl),
    "tmx": Writer("application/x-tmx+xml", _tmx, holds_fields=False),
}
