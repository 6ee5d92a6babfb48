"""Translation memories."""

from collections.abc import Iterator
from functools import lru_cache

from tolmach.ml.corpora import tags
from tolmach.ml.corpora.formats.multilingual import Unit, read_units
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.inline import plain_text
from tolmach.ml.corpora.markup import XML_LANG, children, elements, line_of

_tidy = lru_cache(tags.tidy)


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
    return read_units(request, units, "" if first is None else tags.tidy(first.get("srclang", "")))
