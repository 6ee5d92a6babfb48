"""Translation memories."""

from collections.abc import Iterator
from functools import lru_cache

from tolmach.ml.data.files.xml import XML_LANG, children, elements, line_of
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.inline_codes import plain_text
from tolmach.ml.data.formats.multilingual import MultilingualUnit, read_units

_tidy = lru_cache(language_names.canonical_tag)


def read(request: ReadRequest) -> ParsedCorpus:
    text = request.text()

    def units() -> Iterator[MultilingualUnit]:
        for unit in elements(text, {"tu"}):
            texts = [
                (_tidy(variant.get(XML_LANG) or variant.get("lang", "")), plain_text(segment))  # TMX 1.1 has `lang`
                for variant in children(unit, "tuv")
                for segment in children(variant, "seg")
            ]
            yield MultilingualUnit(line_of(unit), texts)

    first = next(elements(text, {"header", "tu"}), None)
    return read_units(request, units, "" if first is None else language_names.canonical_tag(first.get("srclang", "")))
