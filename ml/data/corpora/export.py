"""Writing a stored corpus as a file again, in a form that an import reads back."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.formats.tables.headings import export_header
from tolmach.ml.data.formats.tables.quoting import escape_formula, quote_cell

ExportFormat = Literal["tsv", "jsonl", "tmx"]

_PIECES_PER_CHUNK = 1000
_NOT_IN_TSV = re.compile(r"\r\n|[\t\n\r]")
_RARE_LINE_ENDS = re.compile("[\x85\u2028\u2029]")  # which JSON allows in a string, but some readers end a line at
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export(corpus: Corpus, format: ExportFormat) -> Iterator[bytes]:
    """Return the corpus as a file of this format, in chunks.

    If the format cannot hold it, `InputError` is raised at once, and not at the first chunk, when a download has begun.
    """
    if corpus.manifest.modality == "image":
        raise InputError(f"The corpus holds images, and {format} holds only text. Fetch each image as a PNG file.")
    if corpus.manifest.fields and not WRITERS[format].holds_fields:
        alternatives = " or ".join(name for name, writer in WRITERS.items() if writer.holds_fields)
        raise InputError(
            f"The corpus has source fields ({', '.join(corpus.manifest.fields)}), which {format} cannot hold. "
            f"Export it as {alternatives}."
        )
    return _join_into_chunks(WRITERS[format].write(corpus))


def _join_into_chunks(pieces: Iterator[str]) -> Iterator[bytes]:
    while chunk := "".join(islice(pieces, _PIECES_PER_CHUNK)):
        yield chunk.encode()


def _write_tsv(corpus: Corpus) -> Iterator[str]:
    num_references = corpus.manifest.references if corpus.languages.target else 0
    header = export_header(corpus.languages, num_references, corpus.manifest.fields)
    yield "\ufeff" + "\t".join(header) + "\n"  # Excel tells UTF-8 by the BOM
    for example in corpus:
        padded_references = [*example.references, *[""] * num_references]
        cells = [example.source, *padded_references[:num_references]]
        cells += [example.fields.get(name, "") for name in corpus.manifest.fields]
        yield "\t".join(quote_cell(escape_formula(_NOT_IN_TSV.sub(" ", cell))) for cell in cells) + "\n"


def _write_jsonl(corpus: Corpus) -> Iterator[str]:
    languages = {"source_language": corpus.languages.source, "target_language": corpus.languages.target}
    for example in corpus:
        texts = {
            "source": example.source,
            "target": example.target,
            "other_targets": example.other_targets,
            "fields": example.fields,
        }
        record = {key: value for key, value in (texts | languages).items() if value}
        line = json.dumps(record, ensure_ascii=False)
        yield _RARE_LINE_ENDS.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def _write_tmx(corpus: Corpus) -> Iterator[str]:
    source, target = corpus.languages.source, corpus.languages.target
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        '<header creationtool="Tolmach" creationtoolversion="1" segtype="sentence" o-tmf="Tolmach" adminlang="en" '
        f'srclang={quoteattr(source)} datatype="plaintext"/>\n<body>\n'
    )
    for example in corpus:
        variants = [_tmx_variant(source, example.source)]
        if target:
            variants += [_tmx_variant(target, reference) for reference in example.references]
        yield f"<tu>{''.join(variants)}</tu>\n"
    yield "</body>\n</tmx>\n"


def _tmx_variant(language: str, text: str) -> str:
    segment = escape(_NOT_IN_XML.sub(" ", text), {"\r": "&#13;"})  # a parser would make LF of a bare CR
    return f"<tuv xml:lang={quoteattr(language)}><seg>{segment}</seg></tuv>"


class CorpusWriter(NamedTuple):
    """How a corpus is exported in one format."""

    media_type: str
    write: Callable[[Corpus], Iterator[str]]  # yields the file's text, piece by piece
    holds_fields: bool = True


WRITERS: dict[ExportFormat, CorpusWriter] = {
    "tsv": CorpusWriter("text/tab-separated-values", _write_tsv),
    "jsonl": CorpusWriter("application/jsonl", _write_jsonl),
    "tmx": CorpusWriter("application/x-tmx+xml", _write_tmx, holds_fields=False),
}
