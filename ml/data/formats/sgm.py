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
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, example_with_references, languages_from_names
from tolmach.ml.data.formats.language_names import canonical_tag

_TAG = re.compile(r"<(srcset|refset|tstset|doc|seg|/seg)(\s[^<>]*)?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9A-Fa-f]{1,6});")


class _Segment(NamedTuple):
    line: int
    key: tuple[str, str]  # its document's id, and its own
    text: str
    in_source_set: bool
    language: str


def read_sgm(request: ReadRequest) -> ParsedCorpus:
    """Read the sources of a test set with their references, which may be in the same file or in others.

    References are found by their ids, in any order, so they are held in memory. Without a `srcset`, the first file
    is the source.
    """
    files, report = request.all_decoded(), request.report
    file_with_source_set = next(filter(_has_source_set, files), None)
    has_source_set = file_with_source_set is not None
    source_file = file_with_source_set or files[0]
    reference_files = [file for file in files if file is not source_file]
    first = next(_segments(source_file), None)
    if first is None:
        raise InputError(f"{source_file.name} has no <seg> element. Check the file.")

    references = defaultdict[tuple[str, str], list[str]](list)
    target_language = ""
    beside_sources = (segment for segment in _segments(source_file) if has_source_set and not segment.in_source_set)
    for segment in chain(beside_sources, *map(_segments, reference_files)):
        references[segment.key].append(segment.text)
        target_language = target_language or segment.language
    report.declared_languages = list(dict.fromkeys(filter(None, [first.language, target_language])))

    def examples() -> Iterator[Example]:
        unmatched = set(references)
        for segment in _segments(source_file):
            if segment.in_source_set != has_source_set:
                continue
            unmatched.discard(segment.key)
            if references and segment.key not in references:
                report.skip("without_target", segment.line)
            else:
                yield example_with_references(segment.line, segment.text, references.get(segment.key, ()))
        report.skip("without_source", count=len(unmatched))

    return ParsedCorpus(
        examples(),
        is_parallel=bool(references or reference_files),
        declared=LanguagePair(source=first.language, target=target_language),
        from_names=languages_from_names([decoded.file for decoded in (source_file, *reference_files)]),
    ).with_direction(request.languages)


def _has_source_set(file: TextReader) -> bool:
    return any(segment.in_source_set for segment in _segments(file))


def _segments(file: TextReader) -> Iterator[_Segment]:
    """Yield every `seg` of a file. One may run over several lines, and a line may have several."""
    in_source_set = False
    language = document_id = segment_id = ""
    opened_at = 0  # the line of the segment that is open, or 0
    earlier_text = ""  # of that segment, in the lines before this one
    for number, line in enumerate(file.lines(), 1):
        position = 0
        for tag in _TAG.finditer(line):
            name = tag[1].lower()
            attributes = {key.lower(): "".join(values) for key, *values in _ATTRIBUTE.findall(tag[2] or "")}
            if bool(opened_at) != (name == "/seg"):
                raise _unmatched_tags(opened_at or number, file)
            if name == "/seg" or (name == "seg" and tag[0].endswith("/>")):
                text = _unescape(earlier_text + line[position : tag.start()]).strip() if opened_at else ""
                key = document_id, attributes.get("id", segment_id)
                yield _Segment(opened_at or number, key, text, in_source_set, language)
                opened_at = 0
                earlier_text = ""
            elif name == "seg":
                opened_at = number
                segment_id = attributes.get("id", str(number))
            elif name == "doc":
                document_id = attributes.get("docid", "")
            else:
                in_source_set = name == "srcset"
                language = canonical_tag(attributes.get("srclang" if in_source_set else "trglang", ""))
            position = tag.end()
        if opened_at:
            earlier_text += f"{line[position:]} "
            if len(earlier_text) > file.limits.line_characters:
                raise _unmatched_tags(opened_at, file)
    if opened_at:
        raise _unmatched_tags(opened_at, file)


def _unescape(text: str) -> str:
    """Replace only whole entities of XML. `html.unescape` alone would also read the `&copy` of a bare ampersand."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _unmatched_tags(line: int, file: TextReader) -> InputError:
    return InputError(f"In line {line:,} of {file.name}, <seg> and </seg> do not match. Mend it.")
