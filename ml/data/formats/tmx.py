"""Translation memories."""

from collections.abc import Iterator
from functools import lru_cache

from tolmach.ml.data.files.xml import XML_LANG, children, elements, line_of
from tolmach.ml.data.formats import language_tags
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.multilingual import Unit, read_units
from tolmach.ml.data.formats.reading import Reading, Request

_tidy = lru_cache(language_tags.tidy)


def read(request: Request) -> Reading:
    text = request.text()

    def units() -> Iterator[Unit]:
        for unit in elements(text, {"tu"}):
            texts = [
                (_tidy(variant.get(XML_LANG) or variant.get("lang", "")), plain_text(segment))  # TMX 1.1 has `lang`
                for variant in children(unit, "tuv")
                for segment in children(variant, "seg")
            ]
            yield Unit(line_of(unit), texts)

    first = next(elements(text, {"header", "tu"}), None)
    return read_units(request, units, "" if first is None else language_tags.tidy(first.get("srclang", "")))
