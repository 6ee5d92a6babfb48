"""The filter for XML, which takes a document or a fragment. No name of HTML's means anything to it.

Expat checks that the text is well formed. No entity is ever expanded and no DTD is read: a reference to an entity is
a word that is copied.
"""

import re
from dataclasses import replace
from functools import partial
from xml.parsers import expat

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.attributes import read_attributes
from tolmach.ml.translation.markup.escapes import CDATA_END, CDATA_START, ReferenceEscaper, read_references
from tolmach.ml.translation.markup.html import HTML, read_html
from tolmach.ml.translation.markup.skeleton import skeleton_of
from tolmach.ml.translation.markup.text import PLAIN_TEXT, add_tagged_text, find_tags, plain_text_node
from tolmach.ml.translation.markup.tree import MarkupDialect, MarkupElement, TextNode, TreeBuilder
from tolmach.ml.translation.markup.xml_pairs import BLOCK_PAIR, INLINE_PAIR, find_halves
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Skeleton, TextRun

# Android's strings put `xliff:g` around what must not be translated.
XML = MarkupDialect(
    escaper_for=partial(ReferenceEscaper, is_xml=True), untranslated=frozenset(["xliff:g"]), is_xml=True
)
_ESCAPED_TAGS = replace(PLAIN_TEXT, escaper_for=XML.escaper_for)
_CDATA = replace(PLAIN_TEXT, escaper_for=partial(ReferenceEscaper, is_xml=True, in_cdata=True))

_QUOTED = r""" "[^"]*+" | '[^']*+' """
_COMMENT = r"(?> <!-- .*? --> | <\? .*? \?> )"  # or a processing instruction
_PROLOG = re.compile(
    rf"""
    \ufeff? (?P<indent> \s*+ ) (?: <\?xml \s [^>]*+ > )?
    (?: (?: \s*+ {_COMMENT} )*+ \s*+
        <!DOCTYPE \s (?: [^\[>"'] | {_QUOTED} )*+
        (?: \[ (?: {_COMMENT} | {_QUOTED} | (?! <!-- | <\? ) [^\]"'] )*+ \] \s*+ )? >
    )?
    """,
    re.VERBOSE | re.DOTALL,
)
_TOKEN = re.compile(
    rf"""
      (?P<text> [^<]++ )
    | (?P<comment> {_COMMENT} )
    | <!\[CDATA\[ (?P<cdata> .*? ) \]\]>
    | < (?P<slash>/?) (?P<name> [^\s/>]++ ) (?: [^>"']++ | {_QUOTED} )*+ >
    """,
    re.VERBOSE | re.DOTALL,
)
_NAMES_ENTITY = re.compile(r"&(?!#|(?:amp|lt|gt|quot|apos);)")
_SIGN_OF_HTML = re.compile(r"</[A-Za-z]\w*>|<(?:br|hr|p|li) ?/?>|<(?:img|a) |<!--|&#?\w{2,30};", re.IGNORECASE)


def parse_xml(text: str, options: TextOptions, languages: LanguagePair, offset: int = 0) -> Skeleton:
    """Return the skeleton of some XML, which begins at `offset` in the source."""
    prolog = _PROLOG.match(text)
    assert prolog  # all its parts are optional
    entities = _validate_prolog(text[prolog.end("indent") : prolog.end()], first_line=prolog["indent"].count("\n"))
    _validate_content(text[prolog.end() :], first_line=prolog[0].count("\n"))

    root = MarkupElement("", XML, offset, prolog[0])
    builder = TreeBuilder(root)
    tokens = list(_TOKEN.finditer(text, prolog.end()))
    halves = find_halves(tokens, options.splitting_tags)
    end_of_half = 0
    for token in tokens:
        raw, start = token[0], offset + token.start()
        if token.start() < end_of_half:
            continue
        if half := halves.get(token.start()):
            raw, end_of_half = text[token.start() : half.end], half.end
            if half.name:
                builder.open(MarkupElement(half.name, XML, start, raw, is_block=half.name == BLOCK_PAIR))
            else:
                builder.close_current(raw, start)
        elif token["text"]:
            _add_text(builder, raw, start, entities)
        elif token["comment"] or token["cdata"] == "":
            builder.add(MarkupElement("", XML, start, raw, is_word=False))
        elif token["cdata"]:
            builder.add(_cdata_section(token["cdata"], start, builder.depth))
        elif token["slash"]:
            builder.close_current(raw, start)
        else:
            element = MarkupElement(token["name"], XML, start, raw, attributes=read_attributes(raw, is_xml=True))
            if raw.endswith("/>"):
                builder.add(element)
            else:
                builder.open(element)
    builder.finish(offset + len(text))
    options = options.model_copy(update={"non_splitting_tags": [*options.non_splitting_tags, INLINE_PAIR]})
    return skeleton_of(root, options, languages)


def _add_text(builder: TreeBuilder, raw: str, start: int, entities: frozenset[str]) -> None:
    """Add the nodes of the text between two tags of XML.

    Feeds and string resources have escaped tags in their text, as in `&lt;b&gt;`. Those are tags too.
    """

    def read(raw: str, start: int) -> TextNode:
        return TextNode(raw, list(read_references(raw, start, entities)))

    characters = read(raw, start)
    tags = find_tags(characters.text) if "<" in characters.text else []
    if not tags:
        builder.add(characters)
        return
    raw_positions: list[int] = []  # of each character
    for item in characters.items:
        if isinstance(item, TextRun) and item.text == item.raw:
            raw_positions += range(item.start - start, item.start - start + len(item.raw))
        else:
            raw_positions += [item.start - start] * (len(item.text) if isinstance(item, TextRun) else 1)
    raw_positions.append(len(raw))
    tags = [tag._replace(start=raw_positions[tag.start], end=raw_positions[tag.end]) for tag in tags]
    add_tagged_text(builder, raw, start, tags, _ESCAPED_TAGS, read)


def _cdata_section(content: str, start: int, depth: int) -> MarkupElement:
    """Return the section as an element whose tags are its brackets. It holds HTML or plain text."""
    if _SIGN_OF_HTML.search(content):
        section = MarkupElement("", HTML, start, CDATA_START, CDATA_END, is_block=True)
        read_html(content, section, depth)
        return section
    section = MarkupElement("", _CDATA, start, CDATA_START, CDATA_END)
    builder, content_start = TreeBuilder(section, depth), start + len(CDATA_START)
    add_tagged_text(builder, content, content_start, find_tags(content), _CDATA, plain_text_node)
    builder.finish(content_start + len(content))
    return section


def _validate_prolog(prolog: str, first_line: int) -> frozenset[str]:
    """Return the entities that a prolog declares. Raise `InputError` for one that could harm whoever parses it."""
    entities = set()

    def declare(name: str, is_parameter: bool, value: str | None, *external: str | None) -> None:
        is_unparsed = external[-1] is not None  # an image or the like, by its notation; no parser opens it
        is_file = value is None and not is_unparsed
        if is_parameter or is_file or _NAMES_ENTITY.search(value or ""):
            raise InputError(
                f'Its entity "{name[:100]}" stands for a file, for declarations or for other entities. '
                "An entity may stand only for plain text. Write its content out."
            )
        entities.add(name)

    if prolog:
        parser = expat.ParserCreate("utf-8")
        parser.EntityDeclHandler = declare
        _parse(parser, f"{prolog}<_/>", first_line, "Correct its XML declaration or its DOCTYPE.")
    return frozenset(entities)


def _validate_content(content: str, first_line: int) -> None:
    """Raise `InputError` unless what follows the prolog is well formed. It may have several roots."""
    parser = expat.ParserCreate("utf-8")
    parser.UseForeignDTD(True)  # so that `&nbsp;` is not refused; no handler ever reads a DTD
    _parse(parser, f"<_>{content}</_>", first_line, "Close every tag, and write & and < as &amp; and &lt;.")


def _parse(parser: expat.XMLParserType, document: str, first_line: int, advice: str) -> None:
    """Run the parser over the document, and turn its error into an `InputError` that ends with `advice`."""
    try:
        parser.Parse(document.encode(errors="surrogatepass"), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(
            f"It is not well-formed XML, at line {first_line + error.lineno:,}: {cause}. {advice}"
        ) from None
