"""Running text with its markup set aside, and the way from tokens to such passages."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tolmach.ml.errors import InputError
from tolmach.ml.serving.prose.placeholders import KEPT, PLACEHOLDER, is_picture, may_have_placeholders
from tolmach.ml.serving.prose.tokens import Token
from tolmach.ml.serving.prose.words import needs_space

MAX_DEPTH = 100  # of tags within a sentence

_ENTITY = re.compile(r"&#?\w{1,32};")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Kept:
    text: str  # as it is to be written, escapes and all
    silent: bool  # no part of the sentence's grammar, so the model need not see it at an edge


@dataclass
class Span:
    """An inline element."""

    opening: str
    start: int
    closing: str = ""
    end: int = 0
    children: list["Span"] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)  # the places of the kept things that are directly within it


@dataclass
class Passage:
    raw: str = ""
    text: str = ""  # with KEPT in place of each thing that is kept
    kept: dict[int, Kept] = field(default_factory=dict)  # by their places in `text`
    root: Span = field(default_factory=lambda: Span("", 0))
    escapes: dict[int, str] | None = None  # for `str.translate`; None in plain text

    def escaped(self, text: str) -> str:
        return text if self.escapes is None else _NOT_IN_XML.sub("", text).translate(self.escapes)


def passage_of(tokens: Sequence[Token], escaped: bool) -> Passage:
    passage = Passage("".join(token.raw for token in tokens))
    if escaped:  # a character that came as an entity leaves as one
        written = {
            html.unescape(entity): entity
            for token in tokens
            if token.kind == "text"
            for entity in _ENTITY.findall(token.raw)
        }
        escapes = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
            k: v for k, v in written.items() if len(k) == 1 and k != " "
        }
        passage.escapes = str.maketrans(escapes)
    texts: list[str] = []
    length, stack = 0, [passage.root]

    def add(text: str, kept: Kept | None = None) -> None:
        nonlocal length
        if kept:
            passage.kept[length] = kept
            stack[-1].kept.append(length)
        texts.extend(filter(None, [text]))
        length += len(text)

    for token in _with_texts_joined(tokens):
        if token.kind == "text":
            # A tag between two words may be all that parts them. Before a small letter, it is within a word.
            if token.text[:1].isalnum() and texts and texts[-1][-1].isalnum() and not token.text[0].islower():
                add(" " * needs_space(texts[-1], token.text))
            position = 0
            for match in PLACEHOLDER.finditer(token.text) if may_have_placeholders(token.text) else ():
                add(token.text[position : match.start()])
                add(KEPT, Kept(passage.escaped(match[0]), is_picture(match[0])))
                position = match.end()
            add(token.text[position:])
        elif token.kind == "void":
            add(KEPT, Kept(token.raw, silent=token.name in {"", "img", "input", "wbr"} and token.raw[0] != "&"))
        elif token.kind == "start":
            stack[-1].children.append(span := Span(token.raw, length))
            stack.append(span)
            if len(stack) > MAX_DEPTH + 1:
                raise InputError(f"It has tags more than {MAX_DEPTH} deep within a sentence. Flatten them.")
        else:
            span = stack.pop()
            span.closing, span.end = token.raw, length
    passage.text = "".join(texts)
    return passage


def _with_texts_joined(tokens: Sequence[Token]) -> Iterator[Token]:
    """A parser may cut a text at each entity, and so within an address."""
    texts: list[str] = []
    for token in tokens:
        if token.kind == "text":
            texts.append(token.text)
        else:
            yield from (Token("text", text="".join(texts)), token)
            texts = []
    yield Token("text", text="".join(texts))
