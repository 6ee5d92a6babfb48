"""A text in each format as a flat list of tokens, whose raw forms add up to the text."""

import html
import re
from dataclasses import dataclass, replace
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import Literal
from xml.parsers import expat

from tolmach.ml.errors import InputError
from tolmach.ml.translation.options import Format

Kind = Literal["text", "start", "end", "void"]

# With attributes of the form name=value only, so that `<your name here>` is text.
TAG = re.compile(r"""<(?!PRI[a-zX])(/?)([A-Za-z][\w:.-]{0,60})(?:\s[\w:.\s-]{0,100}=[^<>]{0,500}?)?\s?(/?)>""")
_PROLOG = re.compile(r"\ufeff?(?:\s*<\?xml\s[^>]*>)?(?:(?:\s*<!--(?:[^-]|-[^-])*-->)*\s*<!DOCTYPE\s[^>\[]*>)?")
_HTML_VOID = frozenset("area base br col embed hr img input link meta source track wbr".split())


@dataclass(frozen=True)
class Token:
    kind: Kind
    raw: str = ""
    name: str = ""  # of an element, in lower case
    text: str = ""  # without its escapes
    translatable: bool = True


def tokenize(text: str, form: Format) -> list[Token]:
    return {"text": _of_text, "html": _of_html, "xml": _of_xml}[form](text)


def _of_text(text: str) -> list[Token]:
    """Plain strings of software often have a tag or two."""
    tokens, position = [], 0
    for tag in TAG.finditer(text):
        before, position = text[position : tag.start()], tag.end()
        kind: Kind = "end" if tag[1] else "void" if tag[3] else "start"
        tokens += [Token("text", before, text=before), Token(kind, tag[0], tag[2].lower())]
    return [token for token in (*tokens, Token("text", text[position:], text=text[position:])) if token.raw]


def _element(kind: Kind, name: str, attributes: dict[str, str | None]) -> Token:
    refuses = any(
        key.rpartition(":")[2] == "translate" and (own or "").lower() == "no" for key, own in attributes.items()
    )
    return Token(
        kind,
        name=name.lower(),
        translatable=not refuses and "notranslate" not in (attributes.get("class") or "").split(),
    )


class _Html(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[tuple[int, int], Token]] = []

    def _note(self, token: Token) -> None:
        self.found.append((self.getpos(), token))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note(_element("void" if tag in _HTML_VOID else "start", tag, dict(attrs)))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note(Token("void", name=tag))

    def handle_endtag(self, tag: str) -> None:
        self._note(Token("end", name=tag))

    def handle_data(self, data: str) -> None:
        self._note(Token("text", text=data))

    def handle_comment(self, data: str) -> None:
        self._note(Token("void"))

    def handle_decl(self, decl: str) -> None:
        self._note(Token("void", name="html"))

    handle_pi = unknown_decl = handle_comment


def _of_html(text: str) -> list[Token]:
    parser = _Html()
    try:
        parser.feed(text)
    except AssertionError as error:  # its way of refusing a marked section
        raise InputError(f"It cannot be read as HTML: {error}.") from None
    # It has stopped at markup without an end. Its `close` would search the rest again for every `<` in it.
    if rest := parser.rawdata:
        if ">" in rest and not parser.cdata_elem:
            raise InputError(f"It has a comment or a quote without an end, from line {parser.getpos()[0]}. Close it.")
        parser.handle_data(html.unescape(rest))
    lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    placed = [(0, Token("void")), *((lines[line - 1] + column, token) for (line, column), token in parser.found)]
    tokens = []
    for (start, token), (end, _) in pairwise([*placed, (len(text), Token("void"))]):
        raw = text[start:end]
        # The parser passes over some broken markup without a word. That must not be taken for the text before it.
        intact = token.kind != "text" or token.text in (raw, html.unescape(raw))
        tokens.append(replace(token, raw=raw, text=token.text if intact else html.unescape(raw)))
    return [token for token in tokens if token.raw]


def _of_xml(text: str) -> list[Token]:
    """A document or a fragment. It can declare no entity, so none can grow or lead to a file."""
    prolog = match[0] if (match := _PROLOG.match(text)) else ""
    body, parser = f"<_>{text[len(prolog) :]}</_>".encode(), expat.ParserCreate("utf-8")
    placed: list[tuple[int, Token]] = []

    def note(token: Token) -> None:
        placed.append((parser.CurrentByteIndex, token))

    parser.UseForeignDTD(True)  # so that `&nbsp;` is passed on and not refused; no handler ever reads a DTD
    parser.StartElementHandler = lambda name, attributes: note(_element("start", name, dict(attributes)))
    parser.EndElementHandler = lambda name: note(Token("end", name=name.lower()))
    parser.CharacterDataHandler = lambda data: note(Token("text", text=data))
    parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = lambda: note(Token("text"))
    parser.DefaultHandler = lambda _: note(Token("void"))
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        line = error.lineno + prolog.count("\n")
        advice = (
            "It may declare no entities."
            if "<!DOCTYPE" in text[len(prolog) :]
            else "Close every tag, and write & and < as &amp; and &lt;."
        )
        raise InputError(
            f"It is not well-formed XML, at line {line}: {expat.ErrorString(error.code)}. {advice}"
        ) from None
    tokens = [replace(token, raw=body[start:end].decode()) for (start, token), (end, _) in pairwise(placed[1:])]
    return [Token("void", prolog, "html"), *tokens] if prolog else tokens
