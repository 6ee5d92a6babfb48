"""Whether a stored translation has its source's markup and no other, so that it can be written as it is.

An entry does not say what format it is in, so a plain `a < b` must not pass for markup, nor bring in a script.
"""

import html
import re
from collections import Counter

from lxml import etree

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.xml import safe_xml_options
from tolmach.ml.translation.markup.attributes import read_attributes
from tolmach.ml.translation.markup.markdown.parser import parse_blocks, parse_inline
from tolmach.ml.translation.options import TextFormat

# A tag, or else the start of a comment, a declaration or a broken tag.
_MARKUP = re.compile(
    r"""< (?P<slash>/?) (?P<name>\w[^\s/<>]*+)
        (?: \s++ | / | [^\s/<>=]++ (?: \s*+ = \s*+ (?: "[^"]*+" | '[^']*+' | (?!["']) [^\s<>]*+ ) )?+ )*+ >
    | <!-- | --> | <[/!?]\w*+ | <[^\W\d]\w*+""",
    re.VERBOSE,
)
_SCRIPT_ADDRESS = re.compile(r"(?:javascript|vbscript|data):", re.IGNORECASE)
_IGNORED_IN_ADDRESS = re.compile(r"[\x00-\x20]")
_ENTITY = re.compile(r"&[^\W\d][\w.:-]*+;")
_XML_DECLARATION = re.compile(r"\A\s*+<\?xml\s[^<>]*+>")


def keeps_markup(source: str, target: str, text_format: TextFormat) -> bool:
    """Return whether a stored target can stand as it is for a whole text of this format."""
    if text_format == "text":
        return True
    if not keeps_tags(source, target, is_xml=text_format == "xml"):
        return False
    try:
        return text_format != "markdown" or _markdown_counts(source) == _markdown_counts(target)
    except InputError:  # it nests too deep to be read
        return False


def keeps_tags(source: str, target: str, is_xml: bool = False) -> bool:
    """Return whether the target has the source's tags with their attributes, and nests them no worse."""
    in_source, in_target = (list(_MARKUP.finditer(text)) for text in (source, target))
    if Counter(map(_outline, in_source)) != Counter(map(_outline, in_target)):
        return False
    if _is_nested(in_source) and not _is_nested(in_target):
        return False
    if not is_xml:
        return True
    entities = set(_ENTITY.findall(source))  # which the rest of the text declares
    source, target = (_ENTITY.sub(lambda e: "x" if e[0] in entities else e[0], text) for text in (source, target))
    return is_well_formed(target) or not is_well_formed(source)


def is_well_formed(text: str) -> bool:
    """Return whether a text is well-formed as the content of an XML element, whatever namespaces it takes as given."""
    content = _XML_DECLARATION.sub("", text).replace(":", "_")
    try:
        etree.fromstring(f"<root>{content}</root>".encode(), etree.XMLParser(recover=False, **safe_xml_options()))
    except etree.XMLSyntaxError:
        return False
    return True


def _outline(tag: re.Match[str]) -> tuple[str, ...]:
    """Return what a translator may not change of a tag: its name, its attributes' names, and any script in those."""
    if not tag["name"]:
        return (tag[0],)
    attributes = (
        f"{name}={attribute.value}" if _is_script(name, attribute.value) else name
        for name, attribute in read_attributes(tag[0]).items()
    )
    return tag["slash"], tag["name"].lower(), *sorted(attributes)


def _is_script(name: str, value: str) -> bool:
    address = _IGNORED_IN_ADDRESS.sub("", html.unescape(value))
    return name.startswith("on") or name == "srcdoc" or bool(_SCRIPT_ADDRESS.match(address))


def _is_nested(tags: list[re.Match[str]]) -> bool:
    """Return whether each end tag closes the element that was opened last, of those that have an end tag."""
    names = [(tag["slash"], tag["name"].lower()) for tag in tags if tag["name"] and not tag[0].endswith("/>")]
    closed = {name for slash, name in names if slash}
    open_names: list[str] = []
    for slash, name in names:
        if slash and (not open_names or open_names.pop() != name):
            return False
        if not slash and name in closed:
            open_names.append(name)
    return not open_names


def _markdown_counts(text: str) -> Counter[str]:
    """Count the blocks and the inline markup of some Markdown by their kinds."""
    references: dict[str, dict[str, str]] = {}
    blocks = parse_blocks(text, references)
    inline = (
        markup.token for block in blocks if block.type == "inline" for markup in parse_inline(block.content, references)
    )
    return Counter(token.type for token in (*blocks, *inline) if not token.type.endswith("break"))
