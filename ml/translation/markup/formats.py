"""From a text in any format to its skeleton."""

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.translation.markup.icu import expand_icu
from tolmach.ml.translation.markup.markdown import parse_markdown
from tolmach.ml.translation.markup.outline import outline
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import Skeleton


def parse(text: str, options: TextOptions, languages: Languages, syntax: MessageSyntax) -> Skeleton:
    """Set the text's markup aside. Raise `InputError` if it is not of the options' format."""
    skeleton = parse_markdown(text) if options.format == "markdown" else outline(text, options)
    return expand_icu(text, skeleton, languages, options.split, syntax)
