"""The filter for Markdown: CommonMark with GitHub's extensions, and what documentation tools add to it.

Nothing is rendered and written anew. `parser` says where the prose is, and all around it is copied. Here each
block gets its place in the source; `inline` makes its passage, and `escaper` writes that back.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from markdown_it.common.utils import normalizeReference
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.markdown.anchors import HeadingAnchors
from tolmach.ml.translation.markup.markdown.escaper import BlockContext
from tolmach.ml.translation.markup.markdown.html import EmbeddedHtml
from tolmach.ml.translation.markup.markdown.inline import BlockText, InlineReader
from tolmach.ml.translation.markup.markdown.parser import LinkDefinitions, parse_blocks
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Range, Skeleton

# YAML or TOML. Without a key, the first line is a thematic break.
_FRONT_MATTER = re.compile(
    r"""\ufeff? (?:
        --- [ \t]*+ (?=[\r\n]) (?= (?: \s*+ \#[^\r\n]*+ )*+ \s*+ [^:\r\n]++ :\s ) .*? [\r\n] (?: --- | \.\.\. )
      | \+\+\+ [ \t]*+ (?=[\r\n]) .*? [\r\n] \+\+\+
    ) [ \t]*+ (?![^\r\n]) | \ufeff?""",
    re.VERBOSE | re.DOTALL,
)
_TASK_MARKER = re.compile(r"\[[ xX]\][ \t]+(?=\S)")
_FULL_REFERENCE = re.compile(r"(?<![\w\]\\])\[([^\[\]^]{1,500}+)\]\[([^\[\]^]{0,500}+)\]")

_CLOSING_HASHES = r"(?<![^ \t])#(?=#*+\Z)"
_TITLE_QUOTE = r"""\A["'(]"""


class _Block(NamedTuple):
    """A block of a document that may have text for people."""

    kind: Literal["prose", "heading", "definition", "html"]
    lines: list[Range]  # in the source
    context: BlockContext = BlockContext()

    @property
    def range(self) -> Range:
        return self.lines[0][0], self.lines[-1][1]


def parse_markdown(text: str, options: TextOptions, languages: LanguagePair) -> Skeleton:
    """Return the skeleton of a Markdown document: its passages, between all that stays as it is."""
    front_matter = _FRONT_MATTER.match(text)
    body_start = front_matter.end() if front_matter else 0
    references: LinkDefinitions = {}
    tokens = parse_blocks("\n" * body_start + text[body_start:], references)
    blocks = [block for block in _blocks(text, tokens) if block.range[0] < block.range[1]]
    html = EmbeddedHtml(text, options, languages, [block.range for block in blocks if block.kind == "html"])
    references = _undefined_references(text, blocks) | references
    anchors = HeadingAnchors(text)

    skeleton: Skeleton = []
    position = 0
    for block in blocks:
        start, end = block.range
        anchor = anchors.before(text[start:end]) if block.kind == "heading" else ""
        if block.kind == "html":
            skeleton += [text[position:start], *html.block(start, end, block.context)]
        elif html.leaves_alone(start):
            continue
        else:
            reader = InlineReader(BlockText(text, block.lines, block.context.is_cell), references, html)
            read = reader.definition if block.kind == "definition" else reader.prose
            skeleton += [text[position:start] + anchor, *read(block.context)]
        position = end
    return [*skeleton, text[position:]]


def _blocks(text: str, tokens: Sequence[Token]) -> Iterator[_Block]:
    """Yield each block that may have text for people, in order."""
    quote_depth, definition_end = 0, -1
    for index, token in enumerate(tokens):
        if token.tag == "blockquote":
            quote_depth += token.nesting
        # The parser has read a space in place of each carriage return.
        lines = [
            (start, end - 1 if text.endswith("\r", start, end) else end) for start, end in token.meta.get("lines", ())
        ]
        parent = tokens[index - 1]
        context = BlockContext(quote_depth=quote_depth)
        if token.type == "tr_open":
            yield from _cells(text, tokens[index + 2].meta["lines"][0])
        elif not lines or parent.type in {"th_open", "td_open"}:
            continue
        elif token.type == "html_block":
            yield _Block("html", lines, context)
        elif token.type == "definition":
            definition_end = token.map[1] if token.map else -1
            if token.meta["url"] not in {"", "#"}:  # `[//]: # (text)` is a comment
                yield _Block("definition", lines, context)
        elif token.type == "directive":
            is_bracketed = text.endswith("[", 0, lines[0][0])
            yield _Block("prose", _trimmed(text, lines), BlockContext(r"[\[\]]") if is_bracketed else context)
        elif parent.markup.startswith("#"):
            start = text.index("#", lines[0][0]) + len(parent.markup)
            start = max(start, text.find(token.content[:1], start, lines[0][1]))
            yield _Block("heading", [(start, start + len(token.content))], BlockContext(_CLOSING_HASHES))
        else:
            context = BlockContext(starts_line=True, is_underlined=parent.markup == "-", quote_depth=quote_depth)
            if token.map and token.map[0] == definition_end:  # it could be the definition's title
                context = context.reserving(_TITLE_QUOTE)
            if tokens[index - 2].type == "list_item_open" and (task := _TASK_MARKER.match(text, *lines[0])):
                lines[0] = task.end(), lines[0][1]
            yield _Block("heading" if parent.type == "heading_open" else "prose", _trimmed(text, lines), context)


def _cells(text: str, row: Range) -> Iterator[_Block]:
    """Yield a block for each cell of a table's row."""
    start = row[0]
    for cell in escapedSplit(text[slice(*row)]):
        end = start + len(cell) + cell.count("|")  # each has lost its backslash
        context = BlockContext(r"\|", starts_line=start == row[0], is_cell=True)
        yield _Block("prose", _trimmed(text, [(start, end)]), context)
        start = end + 1


def _trimmed(text: str, lines: list[Range]) -> list[Range]:
    """Return the lines without the white space before the first and after the last."""
    start, end = lines[0]
    lines = [(end - len(text[start:end].lstrip(" \t")), end), *lines[1:]]
    start, end = lines[-1]
    return [*lines[:-1], (start, start + len(text[start:end].rstrip(" \t\r")))]


def _undefined_references(text: str, blocks: list[_Block]) -> LinkDefinitions:
    """Return a definition for each `[text][label]`, because a part of a document may come without its definitions."""
    matches = (match for block in blocks for match in _FULL_REFERENCE.finditer(text, *block.range))
    return {normalizeReference(match[2] or match[1]): {"href": "", "title": ""} for match in matches}
