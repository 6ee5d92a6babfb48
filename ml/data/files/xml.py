"""Reading users' XML in bounded memory, and without ever loading anything from outside the file."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from lxml import etree

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.lines import TextReader

Element = etree._Element
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

_DECLARATION = re.compile(r"\A\ufeff?(\s*<\?xml\s[^>]*>)?")
# Control characters that XML forbids and that some tools write all the same, as they are or as references.
_FORBIDDEN = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f]|&#x0{0,6}(?:[1-8bcef]|1[0-9a-f]);|&#0{0,6}(?:[1-8]|1[124-9]|2\d|3[01]);",
    re.IGNORECASE,
)
_MAX_REFERENCE_CHARACTERS = 12
_WORD_HYPHENS = {0x1E: "\u2011", 0x1F: "\xad"}  # Microsoft Word's non-breaking and soft hyphens
_LINES_PER_ELEMENT = 100  # times the limit of a line: what one element may keep in memory


def safe_xml_options() -> dict[str, Any]:
    """Return options for any of lxml's XML parsers that load no DTD or external entity, and bound depth and size."""
    return {"resolve_entities": "internal", "load_dtd": False, "no_network": True, "huge_tree": False}


def local_name(node: Element) -> str:
    """Return an element's name without its namespace, or an empty string for a comment or the like."""
    tag = node.tag
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def children(element: Element, name: str) -> list[Element]:
    """Return the children of this name, in any namespace."""
    return list(element.iterchildren(f"{{*}}{name}"))


def first_child(element: Element, name: str) -> Element | None:
    """Return the first child of this name, in any namespace."""
    return next(element.iterchildren(f"{{*}}{name}"), None)


def inherited(element: Element, attribute: str) -> str:
    """Return an attribute of the element or of the nearest ancestor that has it, or else an empty string."""
    holder: Element | None = element
    while holder is not None:
        if (value := holder.get(attribute)) is not None:
            return value
        holder = holder.getparent()
    return ""


def line_of(element: Element) -> int:
    """Return the line of the file at which an element starts, or 0 if it is not from a file."""
    line: Any = element.sourceline
    return int(line or 0)


def without_declaration(text: str) -> str:
    """Return decoded XML without its declaration, which may name an encoding that it no longer has. Lines stay."""
    return _DECLARATION.sub(lambda declaration: "\n" * declaration[0].count("\n"), text)


def stream_elements(file: TextReader, names: Collection[str]) -> Iterator[Element]:
    """Yield each element of these names, whole and with its ancestors. It is emptied when the next is asked for.

    Raises `InputError` if the file is not well-formed, is nested too deeply, or has too large an element.
    """
    max_depth = file.limits.xml_depth
    max_held_characters = _LINES_PER_ELEMENT * max(file.limits.line_characters, 10_000)
    depth = 0
    match_depth = 0  # of the element that is being collected, or 0 outside any
    held_characters = 0
    for chunk, events in _parse_chunks(file):
        held_characters += len(chunk)
        for event, element in events:
            if event == "start":
                depth += 1
                if depth > max_depth:
                    raise _too_deep(file)
                if not match_depth and local_name(element) in names:
                    match_depth = depth
                continue
            if depth == match_depth:
                match_depth = 0
                yield element
            if not match_depth:
                held_characters = 0
                element.clear(keep_tail=True)
                while element.getprevious() is not None:
                    del element.getparent()[0]
            depth -= 1
        if held_characters > max_held_characters:
            raise InputError(
                f"An element of {file.name} has more than {max_held_characters:,} characters. Split it into sentences."
            )


def _parse_chunks(file: TextReader) -> Iterator[tuple[str, Iterator[tuple[str, Any]]]]:
    """Yield each chunk of the text, with the starts and ends of elements that the parser has found in it."""
    parser: Any = etree.XMLPullParser(("start", "end"), remove_comments=True, remove_pis=True, **safe_xml_options())
    try:
        for number, chunk in enumerate(_without_forbidden(file.chunks())):
            if number == 0:
                chunk = without_declaration(chunk)
            # Bytes that could not be decoded go back in, for the parser to name their line.
            parser.feed(chunk.encode(errors="surrogateescape"))
            yield chunk, parser.read_events()
        parser.close()
        yield "", parser.read_events()
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise _too_deep(file) from None
        advice = "Mend it, or export it again."
        if "entity" in error.msg.lower():
            advice = "Entities are read only from the file itself, and within bounds: write the characters themselves."
        raise InputError(f"{file.name} is not well-formed XML: {' '.join(error.msg.split())}. {advice}") from None


def _without_forbidden(chunks: Iterator[str]) -> Iterator[str]:
    """Yield the text with the usual hyphens for Word's own, and with spaces for the other forbidden characters."""
    unfinished = ""  # what may be the start of a reference that goes on in the next chunk
    for chunk in chunks:
        text = unfinished + chunk
        end = text.rfind("&", -_MAX_REFERENCE_CHARACTERS)
        if end == -1:
            end = len(text)
        unfinished = text[end:]
        yield _FORBIDDEN.sub(_replacement, text[:end])
    yield _FORBIDDEN.sub(_replacement, unfinished)


def _replacement(forbidden: re.Match[str]) -> str:
    spelling = forbidden[0].lower()
    if spelling.startswith("&#x"):
        code = int(spelling[3:-1], 16)
    elif spelling.startswith("&#"):
        code = int(spelling[2:-1])
    else:
        code = ord(spelling)
    return _WORD_HYPHENS.get(code, " ")


def _too_deep(file: TextReader) -> InputError:
    return InputError(f"{file.name} nests its elements more than {file.limits.xml_depth} deep. Flatten it.")
