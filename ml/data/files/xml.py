"""Users' XML, read without leaving the file."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from lxml import etree

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.lines import DecodedFile

Element = etree._Element
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

# Control characters that XML forbids and that some tools write all the same, as they are or as references.
_FORBIDDEN = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f]|&#x0{0,6}(?:[1-8bcef]|1[0-9a-f]);|&#0{0,6}(?:[1-8]|1[124-9]|2\d|3[01]);",
    re.IGNORECASE,
)
_LINES_PER_ELEMENT = 100  # times the limit of a line: what one element may keep in memory


def safe_xml_options() -> dict[str, Any]:
    """For any of lxml's XML parsers. No DTD or external entity is loaded, and libxml2 bounds depth and expansion."""
    return {"resolve_entities": "internal", "load_dtd": False, "no_network": True, "huge_tree": False}


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def children(element: Element, name: str) -> list[Element]:
    return list(element.iterchildren(f"{{*}}{name}"))


def inherited(element: Element, attribute: str) -> str:
    """Its own value, or that of the nearest ancestor which has one."""
    own: Element | None = element
    while own is not None:
        if (value := own.get(attribute)) is not None:
            return value
        own = own.getparent()
    return ""


def line_of(element: Element) -> int:
    line: Any = element.sourceline
    return int(line or 0)


def elements(text: DecodedFile, names: Collection[str]) -> Iterator[Element]:
    """Each element of these names, whole and with its ancestors. It is forgotten when the next is asked for."""
    limits = text.limits
    parser = etree.XMLPullParser(("start", "end"), remove_comments=True, remove_pis=True, **safe_xml_options())
    depth, wanted_depth, held = 0, 0, 0
    for chunk, events in _parsed(parser, text):
        held += len(chunk)
        for event, element in events:
            if event == "start":
                if (depth := depth + 1) > limits.xml_depth:
                    raise _too_deep(text)
                if not wanted_depth and local_name(element) in names:
                    wanted_depth = depth
                continue
            if depth == wanted_depth:
                wanted_depth = 0
                yield element
            if not wanted_depth:
                held = 0
                element.clear(keep_tail=True)
                while element.getprevious() is not None:
                    del element.getparent()[0]
            depth -= 1
        if held > (most := _LINES_PER_ELEMENT * max(limits.line_characters, 10_000)):
            raise InputError(f"An element of {text.name} has more than {most:,} characters. Split it into sentences.")


def _parsed(parser: Any, text: DecodedFile) -> Iterator[tuple[str, Iterator[tuple[str, Any]]]]:
    try:
        for number, chunk in enumerate(_without_forbidden(text.chunks())):
            if number == 0:  # The declaration may name an encoding that the text no longer has.
                chunk = re.sub(r"\A\ufeff?(\s*<\?xml\s[^>]*>)?", lambda match: "\n" * match[0].count("\n"), chunk)
            # Bytes that could not be decoded go back in, for the parser to name their line.
            parser.feed(chunk.encode(errors="surrogateescape"))
            yield chunk, parser.read_events()
        parser.close()
        yield "", parser.read_events()
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise _too_deep(text) from None
        advice = "Mend it, or export it again."
        if "ntity" in error.msg:
            advice = "Entities are read only from the file itself, and within bounds: write the characters themselves."
        raise InputError(f"{text.name} is not well-formed XML: {' '.join(error.msg.split())}. {advice}") from None


def _without_forbidden(chunks: Iterator[str]) -> Iterator[str]:
    """Word's own hyphens become the usual ones, and the rest spaces."""

    def stand_in(found: re.Match[str]) -> str:
        digits = found[0][2:-1].lower()
        code = int(digits.removeprefix("x"), 16 if "x" in digits else 10) if digits else ord(found[0])
        return {0x1E: "\u2011", 0x1F: "\xad"}.get(code, " ")

    held = ""  # what may be the start of a reference
    for chunk in chunks:
        chunk, mark, tail = (
            own if (own := (held + chunk).rpartition("&"))[1] and len(own[2]) < 12 else (held + chunk, "", "")
        )
        held = mark + tail
        yield _FORBIDDEN.sub(stand_in, chunk)
    yield _FORBIDDEN.sub(stand_in, held)


def _too_deep(text: DecodedFile) -> InputError:
    return InputError(f"{text.name} nests its elements more than {text.limits.xml_depth} deep. Flatten it.")
