"""markdown-it, hooked so that its tokens say where they stand, and taught the syntax of documentation tools.

A block's token gets `meta["lines"]`: the range of each of its lines, without the markers of the lists and quotes
around it. An inline token that is markup gets `meta["range"]`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.helpers import parseLinkDestination, parseLinkLabel, parseLinkTitle
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.passages import Range

MAX_NESTING = 40  # of quotes, of lists and their items, and of brackets; the library recurses for each

LinkDefinitions = dict[str, dict[str, str]]  # the link definitions, by their normalised labels

_TEMPLATE = r"\{\{[^{}]{1,500}\}\}\}?|\{%[^{}]{1,500}%\}|\{\#[^{}]{1,500}\#\}"  # Jinja, Liquid, Hugo
_ATTRIBUTES = r"\{[ ]?(?::|[\#.](?=\w)|[\w-]{1,40}=)[^{}\n]{1,300}\}"  # {#anchor}, {: .class}, {width=50%}
_TEMPLATE_DESTINATION = re.compile(rf"(?:(?<=\]\()|(?<=\]: ))(?:[^\s(){{}}\[\]]{{0,200}}+(?:{_TEMPLATE})){{1,10}}")
_BARE_ADDRESS = re.compile(r"https?://(?:[_/.~-]*+[A-Za-z0-9%?=&#+]++)++")
_INLINE_EXTENSIONS = re.compile(
    rf"""
      (?P<template> {_TEMPLATE} )
    | (?P<attributes> {_ATTRIBUTES} )
    | (?P<role> \{{ [\w:-]{{1,40}} \}} `[^`]{{1,500}}` (?!`) )
    | (?P<math> \$\$ [^$]{{1,2000}}+ \$\$
        | (?<!\$) \$ (?!\s) [^$`]{{1,500}}+ (?<![\s\\]) \$ (?![\d$])  # as in Pandoc, so that prices are no formulas
        | \$` [^`]{{1,500}}+ `\$
        | \\\( (?= [^()]{{0,200}}? (?: [\^_=] | \\[a-z] ) ) [^`]{{1,500}}? \\\) )
    | (?P<footnote> \[\^ [^\s\[\]]{{1,100}} \] (?!\([^\s()]{{0,500}}\)) )
    | (?P<emoji> (?<![\w:]) : (?: [a-z][a-z0-9_-]{{1,60}} | [+-]1 ) : (?!\w) )
    | (?P<jsx> <[A-Z][\w.]{{0,60}} \s [^<>{{}}]{{0,500}}+ (?<==)
        (?: \{{ (?: [^{{}}] | \{{[^{{}}]{{0,500}}\}} ){{0,500}}+ \}} [^<>{{}}]{{0,500}}+ ){{1,20}} > )
    """,
    re.VERBOSE,
)
# A line that is markup, but for its title.
_DIRECTIVE = re.compile(
    rf"""(?:
      :{{3,}}+ [ ]*+ (?: [\w.-]++ | \{{[\w-]++\}} )? \[ (?P<bracketed_title> [^\[\]]++ ) \] (?:{_ATTRIBUTES})?
    | :{{3,}}+ [ ]*+ (?: [\w.-]++ | \{{ (?:note|tip|hint|warning|caution|important|danger|admonition|dropdown) \}} )
        [ ]++ (?P<title> [^={{}}:][^={{}}]*+ ) (?<!:::)
    | :{{3,}}+ .*+
    | \[! \w++ \] [+-]? (?: [ ]++ (?P<alert_title> .++ ) )?
    | (?: (?: \{{% [^{{}}]++ (?<=%) \}} | \{{\{{ [<%] [^{{}}]++ \}}\}} | {_ATTRIBUTES} ) [ ]*+ )++
    | \[TOC\] | \[\[_?(?:TOC|toc)_?\]\] | --8<--.*+
    | import [ ] (?: .+ [ ]from[ ] )? ["'][^"']++["'] ;? | export [ ] (?:const|function) [ ] \w++ [ ]? [=(] .*+
    ) [ \t]*+""",
    re.VERBOSE,
)
# The start of a block that holds whatever is indented below it: a footnote, a term's definition or an admonition.
_CONTAINER = re.compile(
    r"""\[\^ [^\s\[\]]++ \]: [ \t]*+
    | : [ \t]++ (?=\S)
    | (?: (?: !!! | \?\?\?\+? ) [ ]? [a-zA-Z][\w-]*+ (?: [ ] (?:inline|end) ){0,2} | ===[!+]? (?=[ ]") )
      (?: [ ]++ " (?P<title> .* ) " )? [ \t]*+ $""",
    re.VERBOSE,
)
# What begins and ends a formula, or code between template tags.
_VERBATIM_START = re.compile(r"(?P<math>\$\$)|\{(?:%-?|\{[<%]) ?(?:highlight|comment)\b")
_MATH_END = re.compile(r"\$\$|^[ \t]*$", re.MULTILINE)
_VERBATIM_END = re.compile(r"(?:end|[<%] ?/)(?:highlight|comment) ?-?[%>]\}")


class MarkupToken(NamedTuple):
    """An inline token that is no text, with its place."""

    start: int
    end: int
    token: Token


def parse_blocks(text: str, references: LinkDefinitions) -> list[Token]:
    """Return the tokens of the blocks, without parsing what is in them. Link definitions go into `references`."""
    same_length = _with_plain_destinations(text).replace("\r\n", " \n").replace("\r", "\n")
    tokens: list[Token] = []
    _PARSER.block.parse(same_length, _PARSER, {"references": references}, tokens)
    return tokens


def parse_inline(text: str, references: LinkDefinitions) -> list[MarkupToken]:
    """Return the markup in a block's text, in order. All that lies between is text."""
    tokens = _PARSER.inline.parse(_with_plain_destinations(text), _PARSER, {"references": references}, [])
    return list(markup_of(tokens))


def markup_of(tokens: list[Token], offset: int = 0) -> Iterator[MarkupToken]:
    """Yield the inline tokens that are markup, with their ranges moved by `offset`."""
    for token in tokens:
        if token.type != "text" and "range" in token.meta:
            start, end = token.meta["range"]
            # The library makes tokens of single asterisks, and then turns the inner one of two into `strong`.
            if token.type == "strong_open":
                start -= 1
            elif token.type == "strong_close":
                end += 1
            yield MarkupToken(offset + start, offset + end, token)


def title_range(text: str) -> Range | None:
    """Return the place of a link's title, without its quotes, in a text that begins with the link's destination."""
    plain = _with_plain_destinations(f"]({text.lstrip()}")[2:].rjust(len(text))
    destination = parseLinkDestination(plain, _skip_spaces(plain, 0), len(plain))
    quote = _skip_spaces(plain, destination.pos)
    title = parseLinkTitle(plain, quote, len(plain))
    return (quote + 1, title.pos - 1) if destination.ok and title.ok else None


def _skip_spaces(text: str, start: int) -> int:
    return len(text) - len(text[start:].lstrip(" \t\n"))


def _with_plain_destinations(text: str) -> str:
    """Return a text of the same length in which addresses are whole.

    `[text]({{ site.url }}/page)` is a link once it is filled in, and GitHub sees no emphasis in `https://a.org/_b_/`.
    """
    text = _TEMPLATE_DESTINATION.sub(lambda match: re.sub(r"""[ "'<>()]""", "x", match[0]), text)
    return _BARE_ADDRESS.sub(lambda match: match[0].replace("_", "x"), text)


def _line_range(state: StateBlock, line: int) -> Range:
    """Return the range of a line without its indent and the markers of the blocks around it."""
    return state.bMarks[line] + state.tShift[line], state.eMarks[line]


def _with_lines(rule: RuleFuncBlockType) -> RuleFuncBlockType:
    """Hook a rule for blocks, so that its tokens say where their lines are."""

    def hooked(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
        num_tokens = len(state.tokens)
        if not rule(state, start_line, end_line, silent):
            return False
        for token in state.tokens[num_tokens:]:
            if token.map and token.type in {"inline", "html_block", "definition"}:
                token.meta["lines"] = [_line_range(state, line) for line in range(*token.map)]
        return True

    return hooked


def _with_range(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """Hook an inline rule whose last token is all of its markup, so that this says where it is."""

    def hooked(state: StateInline, silent: bool) -> bool:
        start, num_tokens = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        token = state.tokens[-1] if len(state.tokens) > num_tokens else None
        if token and token.type not in {"text_special", "softbreak"}:
            token.type = "autolink" if token.type == "link_close" else token.type
            token.nesting, token.meta["range"] = 0, (start, state.pos)
        return True

    return hooked


def _with_delimiter_ranges(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """Hook the rule for emphasis or strikethrough, so that each delimiter says where it is."""

    def hooked(state: StateInline, silent: bool) -> bool:
        num_delimiters, position = len(state.delimiters), state.pos
        if not rule(state, silent):
            return False
        for delimiter in state.delimiters[num_delimiters:]:
            token = state.tokens[delimiter.token]
            token.meta["range"] = position, position + len(token.content)
            position += len(token.content)
        return True

    return hooked


def _link(state: StateInline, silent: bool) -> bool:
    """Read a link as the library does, and note the ranges of its two ends."""
    start, num_tokens = state.pos, len(state.tokens)
    if not rules_inline.link(state, silent):
        return False
    if not silent:
        opening = next(token for token in state.tokens[num_tokens:] if token.type == "link_open")
        opening.meta["range"] = start, start + 1
        state.tokens[-1].meta["range"] = parseLinkLabel(state, start), state.pos
    return True


def _inline_extension(state: StateInline, silent: bool) -> bool:
    """Read a template's code, attributes, a role, a formula, a footnote's mark, an emoji or a tag of JSX."""
    match = _INLINE_EXTENSIONS.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.push(str(match.lastgroup), "", 0)
    state.pos = match.end()
    return True


def _directive(state: StateBlock, start_line: int, _end_line: int, silent: bool) -> bool:
    """Read a line that is all markup, but for a title that it may have."""
    match = _DIRECTIVE.fullmatch(state.src, *_line_range(state, start_line))
    if not match or state.is_code_block(start_line):
        return False
    if not silent:
        _push_title(state, match)
        state.line = start_line + 1
    return True


def _push_title(state: StateBlock, match: re.Match[str]) -> None:
    """Add the token of a directive, with the range of its title if it has one."""
    state.push("directive", "", 0).meta["lines"] = [match.span(match.lastgroup)] if match.lastgroup else []


def _container(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Read a footnote, a term's definition or an admonition, with all that is indented below it."""
    match = _CONTAINER.match(state.src, *_line_range(state, start_line))
    if not match or state.is_code_block(start_line):
        return False
    if silent:
        return True
    _push_title(state, match)
    saved = state.blkIndent, state.bMarks[start_line], state.tShift[start_line], state.sCount[start_line]
    state.blkIndent = state.sCount[start_line] = state.sCount[start_line] + 4
    state.bMarks[start_line], state.tShift[start_line] = match.end(), 0
    state.push("container_open", "", 1)
    state.md.block.tokenize(state, start_line, end_line)
    state.push("container_close", "", -1)
    state.blkIndent, state.bMarks[start_line], state.tShift[start_line], state.sCount[start_line] = saved
    return True


def _verbatim_block(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Read a formula, or code between template tags.

    Like a fence, it ends with its container at the latest. A formula also ends at a blank line.
    """
    start = _VERBATIM_START.match(state.src, *_line_range(state, start_line))
    if not start or state.is_code_block(start_line):
        return False
    closing = _MATH_END if start["math"] else _VERBATIM_END
    is_closed = closing.search(state.src, start.end(), state.eMarks[start_line])
    if is_closed and state.src[is_closed.end() : state.eMarks[start_line]].strip("} \t"):
        return False  # it is a part of a sentence
    if silent:
        return True
    line = start_line + 1
    while not is_closed and line < end_line and (state.isEmpty(line) or state.sCount[line] >= state.blkIndent):
        is_closed = closing.search(state.src[slice(*_line_range(state, line))])
        line += 1
    state.push("verbatim", "", 0)
    state.line = line
    return True


def _refuse_deep_nesting(state: StateBlock | StateInline, *_arguments: int) -> bool:
    """Raise `InputError` where markup lies too deep, which the library would silently pass over."""
    if state.level > MAX_NESTING:
        raise InputError(
            f"It has quotes or open brackets more than {MAX_NESTING} deep, or lists more than {MAX_NESTING // 2} deep. "
            "Flatten them."
        )
    return False


class _Parser(MarkdownIt):
    """A parser that takes any destination for a link's, since nothing is rendered."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


def _create_parser() -> MarkdownIt:
    options = {"maxNesting": 2 * MAX_NESTING, "inline_definitions": True, "strikethrough_single_tilde": True}
    parser = _Parser("commonmark", options).enable(["table", "strikethrough"]).disable("fragments_join")

    blocks, interrupted = parser.block.ruler, ["paragraph", "reference", "blockquote"]
    blocks.before("table", "nesting", _refuse_deep_nesting)
    blocks.at("table", _with_lines(rules_block.table), {"alt": ["paragraph", "reference"]})
    blocks.before("reference", "verbatim", _verbatim_block, {"alt": interrupted})
    blocks.before("reference", "container", _container, {"alt": interrupted})
    blocks.before("reference", "directive", _directive, {"alt": interrupted})
    blocks.at("reference", _with_lines(rules_block.reference))
    blocks.at("html_block", _with_lines(rules_block.html_block), {"alt": interrupted})
    blocks.at("heading", _with_lines(rules_block.heading), {"alt": interrupted})
    blocks.at("lheading", _with_lines(rules_block.lheading))
    blocks.at("paragraph", _with_lines(rules_block.paragraph))

    inlines = parser.inline.ruler
    inlines.before("text", "nesting", _refuse_deep_nesting)
    inlines.after("text", "extensions", _with_range(_inline_extension))
    inlines.at("newline", _with_range(rules_inline.newline))
    inlines.at("escape", _with_range(rules_inline.escape))
    inlines.at("backticks", _with_range(rules_inline.backtick))
    inlines.at("strikethrough", _with_delimiter_ranges(rules_inline.strikethrough.tokenize))
    inlines.at("emphasis", _with_delimiter_ranges(rules_inline.emphasis.tokenize))
    inlines.at("link", _link)
    inlines.at("image", _with_range(rules_inline.image))
    inlines.at("autolink", _with_range(rules_inline.autolink))
    inlines.at("html_inline", _with_range(rules_inline.html_inline))
    return parser


_PARSER = _create_parser()
