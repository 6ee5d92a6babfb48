"""The filter for plain text, which finds the tags of software strings, BBCode, and Markdown's links and emphasis.

Nothing here is sure to be markup, so most of it counts only in pairs, and nothing is ever refused for being broken.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.attributes import read_attributes
from tolmach.ml.translation.markup.skeleton import skeleton_of
from tolmach.ml.translation.markup.tree import MarkupDialect, MarkupElement, TextNode, TreeBuilder
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Fragment, FragmentEscaper, Passage, PassageItem, Skeleton, TextRun

_LINK = "[]"  # the name of Markdown's links and images; BBCode's names have a bracket before them
_MARKDOWN = frozenset([_LINK, "**", "***"])  # pairs that end with their paragraph
PLAIN_TEXT = MarkupDialect(
    escaper_for=lambda items: None,
    blocks=frozenset("br dd div dl dt h1 h2 h3 h4 h5 h6 hr li ol p pre table td th tr ul [list [quote [*".split()),
    untranslated=frozenset("code kbd pre samp script var [code [img".split()),
    links=frozenset(["a", "[url", _LINK]),
)
_LONE_BREAKS = frozenset(["br", "hr", "li", "p"])  # any other name may be a variable, as in `DROP <table>`

_MAY_HAVE_TAGS = re.compile(r"[<\[]|\*\*")
# No repetition passes the character that begins its alternative, so matching takes linear time.
_TOKEN = re.compile(
    r"""
      (?P<no_tag>
          ``?`? [^`\n]{1,200} ``?`?
        | (?<!\d) % <\w{1,60}> [-+\#0]{0,3} [\d.]{0,6} [a-zA-Z] \b  # Ruby's named argument
        | <PRI[diouxX]\w{1,12}>  # a macro of inttypes.h
        | \\ [\[\]*]
      )
    | < (?P<slash>/?) (?P<name> \w [\w:.-]{0,60}+ )
        (?P<attributes> \s [\w:.\s-]{0,100}+ = (?: [^<>/] | /(?!>) | <%[^<>]*+> )*+ )? \s{0,4} (?P<empty>/?) >
    | (?P<bracket> !?\[ )
    | (?P<link_end> \]\( (?: [^\s()\[\]] | \( [^\s()\[\]]*+ \) )++ (?: [ ] "[^"\n\[\]]*+" )? \) )
    | (?P<bracket_end> \] )
    | (?P<stars> (?<!\*) \*{2,3} (?!\*) )
    | (?P<blank_line> \n [ \t\r]*+ \n )
    """,
    re.VERBOSE,
)
_BBCODE = re.compile(r"\[(?P<slash>/?)(?P<name>[A-Za-z]{1,12}|\*)(?:=[^\[\]\n]{1,500})?\]")
_OPENS_EMPHASIS = re.compile(r"(?<![A-Za-z0-9/])\*++(?![\s/.,)])")
_CLOSES_EMPHASIS = re.compile(r"(?<![\s/(])\*++(?![A-Za-z0-9/])")
_OPENS_LINK = re.compile(r"!\[|(?<![A-Za-z0-9_])\[")  # and not `handlers[name](event)`


class PlainTextTag(NamedTuple):
    """A tag that has been found in plain text, by its range there."""

    kind: Literal["start", "end", "lone", "variable"]  # a variable is an unpaired name, such as `<file>`
    name: str
    start: int
    end: int


def parse_text(text: str, options: TextOptions, languages: LanguagePair, offset: int = 0) -> Skeleton:
    """Return the skeleton of a plain text, which begins at `offset` in the source."""
    tags = find_tags(text) if _MAY_HAVE_TAGS.search(text) else []
    if not tags:  # as in most
        return [Passage([TextRun(text, text, offset)], keeps_lines=True)] if text else []
    has_only_angle_brackets = all(text[tag.start] == "<" for tag in tags)
    dialect = PLAIN_TEXT if has_only_angle_brackets else replace(PLAIN_TEXT, escaper_for=_without_new_syntax)
    root = MarkupElement("", dialect, offset, "", keeps_lines=True)
    builder = TreeBuilder(root)
    add_tagged_text(builder, text, offset, tags, dialect, plain_text_node)
    builder.finish(offset + len(text))
    return skeleton_of(root, options, languages)


def find_tags(text: str) -> list[PlainTextTag]:
    """Return the tags of a text in order. Each start has its end, and no pairs cross."""
    finder = _TagFinder(text)
    position = 0
    while token := _TOKEN.search(text, position):
        position = finder.read(token)
    return finder.finish()


def add_tagged_text(
    builder: TreeBuilder,
    raw: str,
    offset: int,
    tags: Sequence[PlainTextTag],
    dialect: MarkupDialect,
    read_text_node: Callable[[str, int], TextNode],
) -> None:
    """Add the nodes of a text that begins at `offset`, and whose tags have been found."""
    position = 0
    for tag in tags:
        if position < tag.start:
            builder.add(read_text_node(raw[position : tag.start], offset + position))
        spelling = raw[tag.start : tag.end]
        start = offset + tag.start
        position = tag.end
        if tag.kind == "end":
            builder.close_current(spelling, start)
        elif tag.kind == "variable":
            builder.add(MarkupElement("", dialect, start, spelling, is_word=True))
        elif tag.kind == "lone":
            builder.add(MarkupElement(tag.name, dialect, start, spelling, attributes=read_attributes(spelling)))
        else:
            builder.open(MarkupElement(tag.name, dialect, start, spelling, attributes=read_attributes(spelling)))
    if position < len(raw):
        builder.add(read_text_node(raw[position:], offset + position))


def plain_text_node(raw: str, start: int) -> TextNode:
    """Return the node for a text without escapes, which begins at `start` in the source."""
    return TextNode(raw, [TextRun(raw, raw, start)])


class _TagFinder:
    """Reads the tokens of a text in order, and keeps those that turn out to be tags."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tags: list[PlainTextTag] = []
        self._open_tags: list[PlainTextTag] = []
        self._open_names = Counter[str]()
        self._paragraph_start = 0
        # `[b](…)` is BBCode and no link only if the text has `[/b]` too.
        self._bbcode_names = {tag["name"].lower() for tag in _BBCODE.finditer(text) if tag["slash"]}
        if "list" in self._bbcode_names:
            self._bbcode_names.add("*")

    def read(self, token: re.Match[str]) -> int:
        """Take a token, and return the position at which to go on."""
        bbcode = _BBCODE.match(self._text, token.end() - 1) if token["bracket"] else None
        if bbcode and bbcode["name"].lower() in self._bbcode_names:
            self._read_bbcode(bbcode)
            return bbcode.end()
        if token["name"]:
            self._read_angle_brackets(token)
        elif token["bracket"]:
            self._open(_LINK, token)
        elif token["link_end"]:
            self._close(_LINK, token)
        elif token["bracket_end"] and self._open_tags and self._open_tags[-1].name == _LINK:
            self._pop()  # mere brackets, which break no other pair
        elif token["stars"]:
            is_closed = _CLOSES_EMPHASIS.match(self._text, token.start()) and self._close(token[0], token)
            if not is_closed and _OPENS_EMPHASIS.match(self._text, token.start()):
                self._open(token[0], token)
        elif token["blank_line"]:
            self._paragraph_start = token.end()
        return token.end()

    def finish(self) -> list[PlainTextTag]:
        """Return all tags in order, with the starts that were never ended as lone tags or variables."""
        while self._open_tags:
            self._tags += self._unpaired(self._pop())
        return sorted(self._tags, key=lambda tag: tag.start)

    def _read_angle_brackets(self, token: re.Match[str]) -> None:
        name = token["name"].lower()
        if token["empty"] or name == "br":
            self._tags.append(PlainTextTag("lone", name, *token.span()))
        elif not token["slash"]:
            self._open(name, token)
        elif not self._close(name, token):
            self._tags.append(PlainTextTag("lone", name, *token.span()))

    def _read_bbcode(self, token: re.Match[str]) -> None:
        name = "[" + token["name"].lower()
        if name == "[*":
            self._tags.append(PlainTextTag("lone", name, *token.span()))
        elif token["slash"]:
            self._close(name, token)
        else:
            self._open(name, token)

    def _open(self, name: str, token: re.Match[str]) -> None:
        self._open_tags.append(PlainTextTag("start", name, *token.span()))
        self._open_names[name] += 1

    def _close(self, name: str, token: re.Match[str]) -> bool:
        """Pair the token with the innermost open tag of its name, and return whether they are an element."""
        if not self._open_names[name]:
            return False
        start = self._pop()
        while start.name != name:
            self._tags += self._unpaired(start)
            start = self._pop()
        if name == _LINK and not _OPENS_LINK.match(self._text, start.start):
            return False
        if name in _MARKDOWN and start.start < self._paragraph_start:
            return False
        self._tags += [start, PlainTextTag("end", name, *token.span())]
        return True

    def _pop(self) -> PlainTextTag:
        tag = self._open_tags.pop()
        self._open_names[tag.name] -= 1
        return tag

    def _unpaired(self, tag: PlainTextTag) -> Iterator[PlainTextTag]:
        """Yield what a start without an end is, unless it is text, like the comparisons in `x<y or z=1 and y>2`."""
        spelling = self._text[tag.start : tag.end]
        if not spelling.startswith("<"):
            return
        if tag.name in _LONE_BREAKS or '"' in spelling or "'" in spelling or tag.name == "img":
            yield tag._replace(kind="lone")
        elif "=" not in spelling:
            yield tag._replace(kind="variable")


def _without_new_syntax(items: Sequence[PassageItem]) -> FragmentEscaper:
    """Return an escaper that drops the brackets and stars that a model makes up.

    They would end a link, and plain text has no escapes for them.
    """
    source = "".join(item.text for item in items if isinstance(item, TextRun))
    dropped = dict.fromkeys(ord(character) for character in "[]*" if character not in source)

    def escape(fragments: list[Fragment]) -> list[Fragment]:
        return [
            fragment._replace(text=fragment.text.translate(dropped)) if fragment.kind == "translation" else fragment
            for fragment in fragments
        ]

    return escape
