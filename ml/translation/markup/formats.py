"""From a text in any format to its skeleton."""

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.html import parse_html
from tolmach.ml.translation.markup.icu.expansion import expand_icu
from tolmach.ml.translation.markup.markdown.filter import parse_markdown
from tolmach.ml.translation.markup.text import parse_text
from tolmach.ml.translation.markup.xml import parse_xml
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import Skeleton

_FILTERS = {"text": parse_text, "html": parse_html, "xml": parse_xml, "markdown": parse_markdown}


def parse_markup(text: str, options: TextOptions, languages: LanguagePair, syntax: MessageSyntax) -> Skeleton:
    """Return the text's skeleton: its markup, with passages between. Raise `InputError` if it is not of its format."""
    skeleton = _FILTERS[options.format](text, options, languages)
    return expand_icu(text, skeleton, languages, options.split, syntax)
