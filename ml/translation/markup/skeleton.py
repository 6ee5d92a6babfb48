"""From a tree of elements to its skeleton: a passage for each run of text and inline elements between two blocks."""

from collections.abc import Sequence
from itertools import groupby

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.attributes import names_with_text, write_start_tag
from tolmach.ml.translation.markup.scope import mark_scope
from tolmach.ml.translation.markup.structure import mark_structure
from tolmach.ml.translation.markup.tree import MarkupElement, MarkupNode, TextNode
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import ClosingTag, InlineCode, OpeningTag, Passage, PassageItem, Skeleton

# What these hold belongs to the word before them, so only the spaces around them can tell whether they are words.
_ANNOTATIONS = frozenset(["sub", "sup", "rt", "rp", "svg"])


def skeleton_of(root: MarkupElement, options: TextOptions, languages: LanguagePair) -> Skeleton:
    """Return the skeleton of a tree, after deciding what of it is translated and in which passages."""
    mark_scope(root, options, languages)
    mark_structure(root, options)
    return [part for part in _as_markup(root) if part]


def _as_markup(element: MarkupElement) -> Skeleton:
    """Return the skeleton of one element, with a passage for each run of inline children that has text."""
    skeleton = _start_tag(element)
    for is_block, group in groupby(element.children, key=lambda node: node.is_block):
        nodes = list(group)
        if element.is_translated and not is_block and any(node.text.strip() for node in nodes):
            items = _as_items(nodes)
            skeleton.append(Passage(items, element.dialect.escaper_for(items), element.keeps_lines))
        else:
            for node in nodes:
                skeleton += [node.raw] if isinstance(node, TextNode) else _as_markup(node)
    skeleton.append(element.end_tag)
    return skeleton


def _as_items(nodes: Sequence[MarkupNode]) -> list[PassageItem]:
    """Return the items of a passage for a run of inline nodes."""
    items: list[PassageItem] = []
    for node in nodes:
        if isinstance(node, TextNode):
            items += node.items
        elif node.is_translated and node.text and not node.is_subflow:
            items.append(OpeningTag(_start_tag(node), node.start))
            items += _as_items(node.children)
            items.append(ClosingTag([node.end_tag], node.end_tag_start))
        else:
            is_word = True if node.text.strip() and node.name not in _ANNOTATIONS else node.is_word
            items.append(InlineCode(_as_markup(node), node.start, node.end, is_word))
    return items


def _start_tag(element: MarkupElement) -> Skeleton:
    """Return the skeleton of an element's start tag, with passages for the attributes that are translated."""
    if not (element.is_translated and (element.attributes or element.new_attributes)):
        return [element.start_tag]
    translated = (
        [] if element.dialect.is_xml else names_with_text(element.name, element.attributes, element.shares_name)
    )
    return write_start_tag(element.start_tag, element.start, element.attributes, translated, element.new_attributes)
