"""WMT's test sets since 2021: documents with a source, references and systems' output."""

from collections.abc import Iterator

from tolmach.ml.data.files.xml import children, elements, line_of
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.multilingual import MultilingualUnit, read_units


def read(request: ReadRequest) -> ParsedCorpus:
    text = request.text()

    def units() -> Iterator[MultilingualUnit]:
        for document in elements(text, {"doc"}):
            by_id: dict[str, MultilingualUnit] = {}
            for side in children(document, "src") + children(document, "ref"):
                language = language_names.canonical_tag(side.get("lang", ""))
                for number, segment in enumerate(side.iter("{*}seg"), 1):
                    unit = by_id.setdefault(segment.get("id", str(number)), MultilingualUnit(line_of(segment), []))
                    unit.texts.append((language, plain_text(segment)))
            yield from by_id.values()

    first = next(elements(text, {"src"}), None)
    return read_units(request, units, "" if first is None else language_names.canonical_tag(first.get("lang", "")))
