"""WMT's test sets up to 2020. They are not XML: `&` and `<` stand bare in their sentences."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import DecodedFile
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, example, named_by

_TAG = re.compile(r"<(srcset|refset|tstset|doc|seg|/seg)(\s[^<>]*)?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9A-Fa-f]{1,6});")


class _Segment(NamedTuple):
    line: int
    key: tuple[str, str]  # its document's id, and its own
    text: str
    in_source_set: bool
    language: str


def read(request: ReadRequest) -> ParsedCorpus:
    """References are found by their ids, in any order, so they are held in memory."""
    texts = request.texts()
    main = next((text for text in texts if any(own.in_source_set for own in _segments(text))), texts[0])
    if (first := next(_segments(main), None)) is None:
        raise InputError(f"{main.name} has no <seg> element. Check the file.")
    has_source_set, others = any(own.in_source_set for own in _segments(main)), [t for t in texts if t is not main]
    references, target = defaultdict[tuple[str, str], list[str]](list), ""
    beside = (own for own in _segments(main) if has_source_set and not own.in_source_set)
    for segment in chain(beside, *map(_segments, others)):
        references[segment.key].append(segment.text)
        target = target or segment.language
    request.report.declared_languages = list(dict.fromkeys(filter(None, [first.language, target])))

    def examples() -> Iterator[Example]:
        unmatched = set(references)
        for segment in _segments(main):
            if segment.in_source_set == has_source_set:
                unmatched.discard(segment.key)
                if references and segment.key not in references:
                    request.report.skip("without_target", segment.line)
                else:
                    yield example(segment.line, segment.text, references.get(segment.key, ()))
        request.report.skip("without_source", count=len(unmatched))

    declared = LanguagePair(source=first.language, target=target)
    reading = ParsedCorpus(
        examples(), bool(references or others), declared, named_by([t.file for t in (main, *others)])
    )
    return reading.with_direction(request.given)


def _segments(text: DecodedFile) -> Iterator[_Segment]:
    in_source_set, language, document, own_id = False, "", "", ""
    start, content = 0, ""  # of the segment that is open
    for number, line in enumerate(text.lines(), 1):
        position = 0
        for tag in _TAG.finditer(line):
            name = tag[1].lower()
            attributes = {key.lower(): "".join(values) for key, *values in _ATTRIBUTE.findall(tag[2] or "")}
            if bool(start) != (name == "/seg"):
                raise _unclosed(start or number, text)
            if name == "/seg" or (name == "seg" and tag[0].endswith("/>")):
                sentence = _ENTITY.sub(lambda m: html.unescape(m[0]), content + line[position : tag.start()])
                key = document, attributes.get("id", own_id)
                yield _Segment(start or number, key, sentence.strip() if start else "", in_source_set, language)
                start, content = 0, ""
            elif name == "seg":
                start, own_id = number, attributes.get("id", str(number))
            elif name == "doc":
                document = attributes.get("docid", "")
            else:
                in_source_set = name == "srcset"
                language = language_names.canonical_tag(attributes.get("srclang" if in_source_set else "trglang", ""))
            position = tag.end()
        if start and len(content := f"{content}{line[position:]} ") > text.limits.line_characters:
            raise _unclosed(start, text)
    if start:
        raise _unclosed(start, text)


def _unclosed(line: int, text: DecodedFile) -> InputError:
    return InputError(f"In line {line:,} of {text.name}, <seg> and </seg> do not match. Mend it.")
