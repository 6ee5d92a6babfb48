"""Running text with its markup set aside, and the way from tokens to such passages."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tolmach.ml.errors import InputError
from tolmach.ml.serving.prose.options import TextOptions
from tolmach.ml.serving.prose.placeholders import KEPT, PLACEHOLDER, is_picture
from tolmach.ml.serving.prose.tokens import Token, tokenize

MAX_DEPTH = 100  # of tags within a sentence

_BLOCKS = frozenset(
    """address article aside blockquote body br button caption dd details dialog div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 head header hr html legend li link main meta nav noscript ol optgroup option p pre
    script section select style summary table tbody td textarea tfoot th thead title tr ul""".split()
)
_IGNORED = frozenset("code kbd math pre samp script style svg textarea var".split())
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


def outline(text: str, options: TextOptions) -> list[str | Passage]:
    """Passages, between markup that stays as it is."""
    tokens = tokenize(text, options.format)
    parts: list[str | Passage] = []
    run: list[Token] = []
    for token, is_block in (*_classified(tokens, options), (Token("void"), True)):
        if is_block:
            parts += [_passage(run, options), token.raw] if run else [token.raw]
            run = []
        else:
            run.append(token)
    return parts


def _classified(tokens: Sequence[Token], options: TextOptions) -> Iterator[tuple[Token, bool]]:
    """Each with whether it ends a passage. Ignored and empty elements become one void token."""
    ignored, splitting, inline = (
        {name.lower() for name in names}
        for names in (options.ignore_tags, options.splitting_tags, options.non_splitting_tags)
    )
    ignored, splitting = ignored | _IGNORED, (splitting | _BLOCKS) - inline
    ends, parents = _pairs(tokens)
    with_text = {parents[n] for n, token in enumerate(tokens) if token.text.strip()}
    closes = set(ends.values())

    blocks: set[int] = set()
    for n, token in reversed(list(enumerate(tokens))):  # children before their parents
        if token.kind == "text" or n in closes:
            continue
        # XML's names tell nothing. An element there is structure if it stands among no text, and not within a sentence.
        structure = (
            options.format == "xml"
            and token.name not in inline
            and not {parents[n], parents.get(parents[n])} & with_text
        )
        unpaired = token.kind != "void" and n not in ends
        if token.name in splitting or structure or (unpaired and options.format != "text") or n in blocks:
            blocks |= {n, ends.get(n, n), parents[n]}

    n = 0
    while n < len(tokens):
        token, last = tokens[n], ends.get(n, n)
        empty = token.kind == "start" and last == n + 1
        if last > n and (empty or token.name in ignored or not token.translatable):
            whole = tokens[n : last + 1]
            yield (
                Token("void", "".join(own.raw for own in whole), token.name, "".join(own.text for own in whole)),
                n in blocks,
            )
            n = last + 1
        else:
            lone = token.kind in {"start", "end"} and n not in ends and n not in closes
            yield Token("void", token.raw, token.name, token.raw) if lone else token, n in blocks
            n += 1


def _pairs(tokens: Sequence[Token]) -> tuple[dict[int, int], dict[int, int]]:
    """The end of each start that has one, and each token's parent, which at the top is -1."""
    ends, parents, stack = {}, {}, [-1]
    open_by_name: dict[str, list[int]] = {}
    for n, token in enumerate(tokens):
        if token.kind == "end" and (same := open_by_name.get(token.name)):
            ends[start := same[-1]] = n
            while stack[-1] >= start:  # HTML may leave others open in between
                open_by_name[tokens[stack.pop()].name].pop()
        parents[n] = stack[-1]
        if token.kind == "start":
            stack.append(n)
            open_by_name.setdefault(token.name, []).append(n)
    # What was never closed is no parent.
    for n, parent in parents.items():
        if parent >= 0 and parent not in ends:
            parents[n] = parents[parent]
    return ends, parents


def _passage(tokens: Sequence[Token], options: TextOptions) -> Passage:
    passage = Passage("".join(token.raw for token in tokens))
    if options.format != "text":  # a character that came as an entity leaves as one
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
        texts.append(text)
        length += len(text)

    for token in _with_texts_joined(tokens):
        if token.kind == "text":
            position = 0
            for match in PLACEHOLDER.finditer(token.text):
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
