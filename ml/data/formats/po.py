"""gettext catalogues."""

import gettext
import re
import tempfile
from collections.abc import Iterator
from itertools import chain

import polib

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.encodings import codec_name
from tolmach.ml.data.files.lines import DecodedFile
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest

_ARGUMENT = re.compile(r"%(?:\(\w+\)|\{\w+\}|<\w+>|[-#0-9.'*]*[a-zA-Z]|\d)|\{\w*\}")
_CHARSET = re.compile(r'content-type:[^"\n]{0,100}charset=([\w.-]+)', re.IGNORECASE)
_ASCII_SYNTAX = r'msgid "\u0041 +-"'  # which any charset of gettext's reads as ASCII does
_PART_LINES = 5000  # polib holds all that it is given in memory


def read(request: ReadRequest) -> ParsedCorpus:
    text = request.text()
    charset = declared_charset(next(text.chunks(), ""))
    if charset != "utf-8":  # which a catalogue still says after an editor has saved it in an old encoding
        text.encoding = text.encoding.or_declared(charset)
    parts, report = _parts(text), request.report
    first = next(parts)
    header = first[1].metadata
    source, target = (
        language_names.canonical_tag(header.get(key, "").partition("@")[0]) for key in ("X-Source-Language", "Language")
    )
    report.declared_languages = list(filter(None, [source, target]))
    singular = singular_form(header.get("Plural-Forms", ""))

    def examples() -> Iterator[Example]:
        for lines_before, entries in chain([first], parts):
            for entry in entries:
                line = lines_before + (entry.linenum or 1)
                if entry.obsolete:
                    report.skip("obsolete", line)
                elif entry.fuzzy:
                    report.skip("fuzzy", line)
                elif not any(map(str.strip, entry.msgstr_plural.values())):
                    yield Example(line, entry.msgid, entry.msgstr)
                else:
                    for source, translation in _plural_pairs(entry, singular):
                        if source is None:
                            report.skip("plural_without_number", line)
                        else:
                            yield Example(line, source, translation)

    reading = ParsedCorpus(examples(), declared=LanguagePair(source=source, target=target), usual_source="en")
    return reading.with_direction(request.given)


def declared_charset(text: str) -> str:
    """Return Python's name for the charset in a catalogue's header. It is empty for such as a template's `CHARSET`."""
    if not (declaration := _CHARSET.search(text)):
        return ""
    try:
        charset = codec_name(declaration[1])
        return charset if _ASCII_SYNTAX.encode().decode(charset) == _ASCII_SYNTAX else ""
    except (InputError, UnicodeError):
        return ""


def _plural_pairs(entry: polib.POEntry, singular: int) -> list[tuple[str | None, str]]:
    """Pair each plural form with the message that it translates, or with None if it translates neither.

    Russian's form for 1 also serves 21, so `%d файл` is no translation of `One file`. Arabic's form for 2 may be just
    `two files`, which is none of `%d files`.
    """
    pairs: list[tuple[str | None, str]] = []
    for form, translation in sorted(entry.msgstr_plural.items()):
        messages = [entry.msgid, entry.msgid_plural] if form == singular else [entry.msgid_plural]
        fitting = [message for message in messages if _count_arguments(message) == _count_arguments(translation)]
        if not translation.strip():
            pairs.append((messages[0], translation))
        elif fitting and len(entry.msgstr_plural) == 1:  # as in Japanese
            pairs += [(message, translation) for message in fitting]
        else:
            pairs.append((fitting[0] if fitting else None, translation))
    return list(dict.fromkeys(pairs))


def _count_arguments(message: str) -> int:
    return len(set(_ARGUMENT.findall(re.sub(r"%%|(?<=%)\d+\$", "", message))))


def singular_form(plural_forms: str) -> int:
    """Return the index of the form for 1. In Arabic, the first is for zero."""
    rule = re.search(r"plural\s*=\s*([^;]+)", plural_forms)
    try:
        return int(gettext.c2py(rule[1])(1)) if rule else 0
    except (ValueError, ZeroDivisionError):
        return 0


def _parts(text: DecodedFile) -> Iterator[tuple[int, polib.POFile]]:
    """Runs of whole entries, each with the number of lines before it."""
    lines: list[str] = []
    before, translated = 0, False
    for line in text.lines():
        start = line.lstrip()
        if translated and start.startswith(("#", "msgctxt", "msgid ")):
            translated = False
            if len(lines) >= _PART_LINES:
                yield before, parse_catalogue(lines, before, text.name)
                before, lines = before + len(lines), []
        translated = translated or start.startswith("msgstr")
        lines.append(line)
    yield before, parse_catalogue(lines, before, text.name)


def parse_catalogue(lines: list[str], before: int, name: str) -> polib.POFile:
    # Given a string, polib would open it if it were a path, and end lines at U+2028.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as part:
        part.writelines(line.strip().replace("\r", "\\r") + "\n" for line in lines)
        part.flush()
        try:
            return polib.pofile(part.name, encoding="utf-8")
        except (OSError, ValueError, IndexError) as error:
            place = re.search(r"\(line (\d+)\)(.*)", str(error))
            where = f"Line {before + int(place[1]):,} of {name} is not PO{place[2]}" if place else f"{name} is not PO"
            raise InputError(f"{where}. Check it with `msgfmt`.") from None
