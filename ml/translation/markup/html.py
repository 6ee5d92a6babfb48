"""The filter for HTML, which takes a page or a fragment, tidy or not.

It reads tags as a browser's tokenizer does. It mends nothing, so all markup comes back as it was written.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.attributes import ATTRIBUTE, read_attributes
from tolmach.ml.translation.markup.escapes import ReferenceEscaper, read_references
from tolmach.ml.translation.markup.scope import says_to_translate
from tolmach.ml.translation.markup.skeleton import skeleton_of
from tolmach.ml.translation.markup.tree import MarkupDialect, MarkupElement, MarkupNode, TextNode, TreeBuilder
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Skeleton, TextRun

_ENDS_PARAGRAPH = frozenset(
    """address article aside blockquote center dd details dialog div dl dt fieldset figcaption figure footer form
    h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section summary table tbody td tfoot th thead
    tr ul xmp""".split()
)
_OTHER_BLOCKS = frozenset(
    """audio base body br button canvas caption col colgroup datalist frame frameset head html iframe legend link meta
    noframes noscript object optgroup option script select style template textarea title video""".split()
)
HTML = MarkupDialect(
    escaper_for=partial(ReferenceEscaper, is_xml=False),
    blocks=_ENDS_PARAGRAPH | _OTHER_BLOCKS,
    untranslated=frozenset("code kbd math pre rp rt samp script style sub sup svg tt var xmp".split()),
    links=frozenset(["a", "label"]),
)

_VOID = frozenset("area base br col embed frame hr img input link meta param source track wbr".split())
_FORMATTING = frozenset("a abbr b big cite em font i mark q s small span strike strong u wbr".split())
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}(?=[\s/>])[^>]*+>?", re.IGNORECASE) for name in ("script", "style", "textarea", "xmp")
}
_TABLE_SECTIONS = frozenset(["thead", "tbody", "tfoot"])
_CELL_ENDS = _TABLE_SECTIONS | {"td", "th", "tr"}
# The elements that need no end tag, each with the start tags that end it.
_IMPLIED_ENDS: dict[str, frozenset[str]] = {
    "html": frozenset(),
    "head": frozenset(["body"]),
    "body": frozenset(),
    "p": _ENDS_PARAGRAPH,
    "li": frozenset(["li"]),
    "option": frozenset(["option", "optgroup"]),
    "optgroup": frozenset(["optgroup"]),
    "tr": _TABLE_SECTIONS | {"tr"},
    **dict.fromkeys(["dt", "dd"], frozenset(["dt", "dd"])),
    **dict.fromkeys(["rt", "rp"], frozenset(["rt", "rp"])),
    **dict.fromkeys(["td", "th", "caption", "colgroup"], _CELL_ENDS),
    **dict.fromkeys(_TABLE_SECTIONS, _TABLE_SECTIONS),
}

_MARKUP_START = re.compile(r"<[A-Za-z/!?]")
_TAG = re.compile(
    rf"< (?P<slash>/?) (?P<name>[A-Za-z][^\s/>]*+) (?> (?: \s++ | /(?!>) | {ATTRIBUTE} )* ) (?P<empty>/?) >", re.VERBOSE
)
_COMMENT = re.compile(
    r"""
      <!-- (?: -?> | .*? --!?> )
    | <!\[CDATA\[ .*? \]\]>
    | <\? (?: php | = ) .*? (?: \?> | \Z )
    | < (?: ! (?! -- | \[CDATA\[ ) | \? | /(?![A-Za-z]) ) [^>]*+ >
    """,
    re.VERBOSE | re.DOTALL,
)


class _StartTag(NamedTuple):
    element: MarkupElement


class _EndTag(NamedTuple):
    name: str
    raw: str
    start: int


_HtmlToken = MarkupNode | _StartTag | _EndTag


def parse_html(text: str, options: TextOptions, languages: LanguagePair, offset: int = 0) -> Skeleton:
    """Return the skeleton of some HTML, which begins at `offset` in the source."""
    root = MarkupElement("", HTML, offset, "")
    read_html(text, root)
    return skeleton_of(root, options, languages)


def read_html(text: str, parent: MarkupElement, depth: int = 0) -> None:
    """Give an element the nodes of the HTML that it holds. `depth` is its own, if it lies in another tree."""
    offset = parent.start + len(parent.start_tag)
    tokens = list(_tokenize(text, offset))
    closed = _with_end_tag(tokens)
    builder = TreeBuilder(parent, depth)
    for token in tokens:
        if isinstance(token, _StartTag):
            _add_start_tag(builder, token.element, has_end_tag=token.element in closed)
        elif not isinstance(token, _EndTag):
            builder.add(token)
        elif builder.is_open(token.name):
            builder.close(token.name, token.raw, token.start)
        else:  # its start may be an element that was ended early, which it must not come before
            builder.add(MarkupElement("", HTML, token.start, token.raw, is_block=True))
    builder.finish(offset + len(text))


def _add_start_tag(builder: TreeBuilder, element: MarkupElement, has_end_tag: bool) -> None:
    """Add a start tag to the tree, after ending the elements that it implies an end of.

    A start tag that is never closed is a lone tag, unless it matters how far its element reaches.
    """
    while element.name in _IMPLIED_ENDS.get(builder.current.name, ()):
        builder.close_current("", element.start)
    sets_scope = element.name in HTML.untranslated or "lang" in element.attributes
    if has_end_tag or element.name in _IMPLIED_ENDS or sets_scope or says_to_translate(element) is not None:
        builder.open(element)
    else:
        element.is_word = False if element.name in _FORMATTING else None
        builder.add(element)


def _with_end_tag(tokens: list[_HtmlToken]) -> set[MarkupElement]:
    """Return the elements that a later end tag of their name closes."""
    closed = set()
    unclosed = defaultdict[str, list[MarkupElement]](list)
    for token in tokens:
        if isinstance(token, _StartTag):
            unclosed[token.element.name].append(token.element)
        elif isinstance(token, _EndTag) and unclosed[token.name]:
            closed.add(unclosed[token.name].pop())
    return closed


def _tokenize(text: str, offset: int) -> Iterator[_HtmlToken]:
    """Yield the tags, comments and texts of some HTML, which begins at `offset` in the source."""
    position, last_bracket = 0, text.rfind(">")
    while markup := _MARKUP_START.search(text, position, last_bracket + 1):
        start = markup.start()
        if position < start:
            yield _text_node(text[position:start], offset + position)
        if tag := _TAG.match(text, start):
            token, position = _tag_token(tag, offset)
            yield token
        elif comment := _COMMENT.match(text, start):
            is_word = None if comment[0].startswith("<?") else False  # a template's code may write one
            yield MarkupElement("", HTML, offset + start, comment[0], is_word=is_word)
            position = comment.end()
        else:
            line = text.count("\n", 0, start) + 1
            raise InputError(f"It has a comment or a quote without an end, from line {line:,}. Close it.")
    if position < len(text):
        yield _text_node(text[position:], offset + position)


def _tag_token(tag: re.Match[str], offset: int) -> tuple[_HtmlToken, int]:
    """Return the token and its end. An element of raw text, such as a script, is one token with all that it holds."""
    text, name, start = tag.string, tag["name"].lower(), offset + tag.start()
    if tag["slash"]:
        return _EndTag(name, tag[0], start), tag.end()
    element = MarkupElement(name, HTML, start, tag[0], attributes=read_attributes(tag[0]))
    if tag["empty"] or name in _VOID:
        element.is_word = False if name == "wbr" else None
        return element, tag.end()
    if name in _RAW_TEXT_ENDS:
        end_tag = _RAW_TEXT_ENDS[name].search(text, tag.end())
        end = end_tag.end() if end_tag else len(text)
        element.end_tag = text[tag.end() : end]
        return element, end
    return _StartTag(element), tag.end()


def _text_node(raw: str, start: int) -> TextNode:
    """Return the node for the text between two tags.

    A tag without its `>` is text. Its `<` is escaped, since a `>` may come after it in the translation.
    """
    items, position = [], 0
    for markup in _MARKUP_START.finditer(raw):
        items += [*read_references(raw[position : markup.start()], start + position)]
        items.append(TextRun("<", "&lt;", start + markup.start()))
        position = markup.start() + 1
    return TextNode(raw, [*items, *read_references(raw[position:], start + position)])
