"""WMT's test sets since 2021: documents with a source, references and systems' output."""

from collections.abc import Iterator

from tolmach.ml.data.files.xml import children, elements, line_of
from tolmach.ml.data.formats import language_tags
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.multilingual import Unit, read_units
from tolmach.ml.data.formats.reading import Reading, Request


def read(request: Request) -> Reading:
    text = request.text()

    def units() -> Iterator[Unit]:
        for document in elements(text, {"doc"}):
            by_id: dict[str, Unit] = {}
            for side in children(document, "src") + children(document, "ref"):
                language = language_tags.tidy(side.get("lang", ""))
                for number, segment in enumerate(side.iter("{*}seg"), 1):
                    unit = by_id.setdefault(segment.get("id", str(number)), Unit(line_of(segment), []))
                    unit.texts.append((language, plain_text(segment)))
            yield from by_id.values()

    first = next(elements(text, {"src"}), None)
    return read_units(request, units, "" if first is None else language_tags.tidy(first.get("lang", "")))
