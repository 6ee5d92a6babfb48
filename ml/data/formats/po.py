"""Reading a gettext catalogue as a corpus."""

import gettext
import re
import tempfile
from collections.abc import Iterator
from itertools import chain

import polib

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory_entries import plural_context
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.encodings import codec_name
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.language_names import canonical_tag

_ARGUMENT = re.compile(r"%(?:\(\w+\)|\{\w+\}|<\w+>|[-#0-9.'*]*[a-zA-Z]|\d)|\{\w*\}")
_CHARSET = re.compile(r'content-type:[^"\n]{0,100}charset=([\w.-]+)', re.IGNORECASE)
_ASCII_SYNTAX = r'msgid "\u0041 +-"'  # which any charset of gettext's reads as ASCII does
_CHUNK_LINES = 5000  # polib holds all that it is given in memory


def read_po(request: ReadRequest) -> ParsedCorpus:
    """Read the translated messages of a catalogue, with a pair for each plural form. Fuzzy ones are skipped."""
    file, report = request.decoded(), request.report
    charset = declared_charset(next(file.chunks(), ""))
    if charset != "utf-8":  # which a catalogue still says after an editor has saved it in an old encoding
        file.encoding = file.encoding.or_declared(charset)
    chunks = _parse_in_chunks(file)
    _, first_chunk = next(chunks)
    header = first_chunk.metadata

    def header_language(key: str) -> str:
        return canonical_tag(header.get(key, "").partition("@")[0])  # as in `sr@latin`

    declared = LanguagePair(source=header_language("X-Source-Language"), target=header_language("Language"))
    report.declared_languages = list(filter(None, [declared.source, declared.target]))
    singular = singular_form(header.get("Plural-Forms", ""))

    def examples() -> Iterator[Example]:
        for lines_before, entries in chain([(0, first_chunk)], chunks):
            for entry in entries:
                line = lines_before + (entry.linenum or 1)
                if request.for_memory and not (entry.obsolete or entry.fuzzy):
                    yield from _examples_with_contexts(entry, line, singular)
                else:
                    yield from _examples_of_entry(entry, line, singular, report)

    return ParsedCorpus(examples(), declared=declared, usual_source="en").with_direction(request.languages)


def declared_charset(text: str) -> str:
    """Return Python's name for the charset in a catalogue's header. It is empty for such as a template's `CHARSET`."""
    declaration = _CHARSET.search(text)
    if declaration is None:
        return ""
    try:
        charset = codec_name(declaration[1])
        return charset if _ASCII_SYNTAX.encode().decode(charset) == _ASCII_SYNTAX else ""
    except (InputError, UnicodeError):
        return ""


def singular_form(plural_forms: str) -> int:
    """Return the index of the form for 1, by a header's `Plural-Forms`. In Arabic, the first form is for zero."""
    rule = re.search(r"plural\s*=\s*([^;]+)", plural_forms)
    try:
        return int(gettext.c2py(rule[1])(1)) if rule else 0
    except (ValueError, ZeroDivisionError):
        return 0


def _examples_of_entry(entry: polib.POEntry, line: int, singular: int, report: ImportReport) -> Iterator[Example]:
    if entry.obsolete:
        report.skip("obsolete", line)
    elif entry.fuzzy:
        report.skip("fuzzy", line)
    elif not any(map(str.strip, entry.msgstr_plural.values())):
        yield Example(line, entry.msgid, entry.msgstr)
    else:
        for message, translation in _plural_pairs(entry, singular):
            if message is None:
                report.skip("plural_without_number", line)
            else:
                yield Example(line, message, translation)


def _examples_with_contexts(entry: polib.POEntry, line: int, singular: int) -> Iterator[Example]:
    """Yield a memory's entry for a message, or for each of its plural forms, as a document would look it up."""
    context = entry.msgctxt or ""
    if not entry.msgstr_plural:
        yield Example(line, entry.msgid, entry.msgstr, annotations={"context": context})
    for form, translation in sorted(entry.msgstr_plural.items()):
        num_arguments = _count_arguments(translation)
        serves_other_numbers = _count_arguments(entry.msgid) != num_arguments == _count_arguments(entry.msgid_plural)
        is_singular = form == singular and len(entry.msgstr_plural) > 1 and not serves_other_numbers
        message = entry.msgid if is_singular else entry.msgid_plural
        yield Example(line, message, translation, annotations={"context": plural_context(context, form)})


def _plural_pairs(entry: polib.POEntry, singular: int) -> list[tuple[str | None, str]]:
    """Pair each plural form with the message that it translates, or with None if it translates neither.

    Russian's form for 1 also serves 21, so `%d файл` is no translation of `One file`. Arabic's form for 2 may be just
    `two files`, which is none of `%d files`.
    """
    pairs: list[tuple[str | None, str]] = []
    for form, translation in sorted(entry.msgstr_plural.items()):
        messages = [entry.msgid, entry.msgid_plural] if form == singular else [entry.msgid_plural]
        matching = [message for message in messages if _count_arguments(message) == _count_arguments(translation)]
        if not translation.strip():
            pairs.append((messages[0], translation))
        elif matching and len(entry.msgstr_plural) == 1:  # as in Japanese
            pairs += [(message, translation) for message in matching]
        else:
            pairs.append((matching[0] if matching else None, translation))
    return list(dict.fromkeys(pairs))


def _count_arguments(message: str) -> int:
    without_positions = re.sub(r"%%|(?<=%)\d+\$", "", message)
    return len(set(_ARGUMENT.findall(without_positions)))


def _parse_in_chunks(file: TextReader) -> Iterator[tuple[int, polib.POFile]]:
    """Yield runs of whole entries, each with the number of lines before it."""
    lines: list[str] = []
    lines_before = 0
    is_after_translation = False
    for line in file.lines():
        start = line.lstrip()
        if is_after_translation and start.startswith(("#", "msgctxt", "msgid ")):  # a new entry begins
            is_after_translation = False
            if len(lines) >= _CHUNK_LINES:
                yield lines_before, parse_catalogue(lines, lines_before, file.name)
                lines_before += len(lines)
                lines = []
        if start.startswith("msgstr"):
            is_after_translation = True
        lines.append(line)
    yield lines_before, parse_catalogue(lines, lines_before, file.name)


def parse_catalogue(lines: list[str], lines_before: int, name: str) -> polib.POFile:
    """Parse whole entries of a catalogue. Raise `InputError` with the line in the file if they are not PO."""
    # Given a string, polib would open it if it were a path, and end lines at U+2028.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:
        copy.writelines(line.strip().replace("\r", "\\r") + "\n" for line in lines)
        copy.flush()
        try:
            return polib.pofile(copy.name, encoding="utf-8")
        except (OSError, ValueError, IndexError) as error:
            fault = f"{name} is not PO"
            if position := re.search(r"\(line (\d+)\)(.*)", str(error)):
                fault = f"Line {lines_before + int(position[1]):,} of {fault}{position[2]}"
            raise InputError(f"{fault}. Check it with `msgfmt`.") from None
