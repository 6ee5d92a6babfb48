"""Which elements are a text's structure, and which lie within its sentences.

Names tell only a part of that. XML's names tell nothing, and a link may be a word of a sentence or a label in a menu,
so the text around an element tells the rest.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from tolmach.ml.translation.markup.scope import ElementNames
from tolmach.ml.translation.markup.tree import MarkupElement, MarkupNode, TextNode
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.words import has_letters

_BARS = "|¦｜·•‧∙"  # which part labels, and are never within a sentence
_SEPARATOR = rf"(?:[{_BARS}]|\s[-–—/>›»→]\s)"
_ONLY_BARS = re.compile(rf"\s*+[{_BARS}][\s{_BARS}]*+")
_STARTS_WITH_SEPARATOR = re.compile(rf"\s*{_SEPARATOR}")
_ENDS_WITH_SEPARATOR = re.compile(rf"{_SEPARATOR}\s*\Z")
_SENTENCE_ENDS = tuple(".!?:。！？：")
_CONTEXT = 100  # characters that are looked at on either side of some links


def mark_structure(root: MarkupElement, options: TextOptions) -> None:
    """Set `is_block` on each node that ends a passage. An element that holds a block is one too."""
    marker = _StructureMarker(options)
    marker.mark_by_name(root)
    marker.mark_by_context(root, is_in_sentence=False)


class _StructureMarker:
    """Finds the blocks of a tree, first by the names of its elements and then by the text around them."""

    def __init__(self, options: TextOptions) -> None:
        self._splitting, self._non_splitting = (
            ElementNames(options.splitting_tags),
            ElementNames(options.non_splitting_tags),
        )

    def mark_by_name(self, element: MarkupElement) -> None:
        """Mark the blocks and links that their names show, in an element and all that it holds."""
        if element.name in element.dialect.blocks or element in self._splitting:
            self._make_block(element)
        if element.is_translated or element.holds_translated:
            for child in _elements(element.children):
                self.mark_by_name(child)
                element.is_block |= child.is_block or not element.is_translated
        with_text = [child for child in element.children if has_letters(child.text)]
        wraps_link = len(with_text) == 1 and _is_link(with_text[0])
        element.is_link = element.name in element.dialect.links or wraps_link

    def mark_by_context(self, element: MarkupElement, is_in_sentence: bool) -> None:
        """Mark the blocks that their surroundings show. `is_in_sentence` says that the element lies within one."""
        if not (element.children and (element.is_translated or element.holds_translated)):
            return
        if element.dialect.is_xml:
            self._mark_xml(element.children, is_in_sentence)
        elif not is_in_sentence:
            self._mark_labels(element.children)
            element.children = list(_with_separators_apart(element.children))
        for run in _inline_runs(element.children):
            self._mark_lone_breaks(run)

        # Among no text, it is still open whether an inline element holds a sentence or labels.
        among_text = {node for run in _inline_runs(element.children) if _has_own_text(run) for node in run}
        for child in _elements(element.children):
            is_word = child in among_text or is_in_sentence or element.dialect.is_xml
            self.mark_by_context(child, is_word and not (child.is_block or child.is_subflow))
        if not element.is_subflow:
            element.is_block |= any(child.is_block for child in element.children)

    def _make_block(self, *nodes: MarkupNode) -> None:
        """Mark the nodes as blocks, but for the elements that the caller keeps within sentences."""
        for node in nodes:
            node.is_block |= isinstance(node, TextNode) or node not in self._non_splitting

    def _mark_lone_breaks(self, run: Sequence[MarkupNode]) -> None:
        """Mark as a block each lone tag that alone parts some text from a capital, and as no word one after a comma."""
        for before, node, after in zip(run, run[1:], run[2:], strict=False):
            if isinstance(node, MarkupElement) and not node.children and node.is_word is None:
                ends_text = before.text[-1:].isalnum() or before.text.endswith((*_SENTENCE_ENDS, ","))
                if ends_text and after.text[:1].isupper():
                    self._make_block(node)
                elif before.text.endswith((",", ";")) and after.text[:1].isspace():
                    node.is_word = False

    def _mark_xml(self, nodes: Sequence[MarkupNode], is_in_sentence: bool) -> None:
        """Mark as blocks the elements of XML that stand among no text, and the items of lists."""
        if not (is_in_sentence or _has_own_text(nodes)):
            self._make_block(*_elements(nodes))
            return
        for index, node in enumerate(nodes):
            if not isinstance(node, MarkupElement):
                continue
            before, after = nodes[max(index - 1, 0) : index], nodes[index + 1 : index + 2]
            if before and _are_items(before[0], "", node) and node.text[:1].isupper():
                self._make_block(before[0], node)
            elif self._is_list(node):
                is_within_sentence = _text_of(before).rstrip()[-1:].isalnum() and bool(_text_of(after).strip())
                is_flat = not any(
                    _elements(grandchild for child in _elements(node.children) for grandchild in child.children)
                )
                node.is_subflow = is_within_sentence and is_flat and not node.is_block
                node.is_block = not node.is_subflow

    def _is_list(self, element: MarkupElement) -> bool:
        """Return whether an element within text holds nothing but items, as a list or a path through menus does."""
        if not element.is_translated or element in self._non_splitting or _has_own_text(element.children):
            return False
        neighbours = list(_neighbours(element.children))
        return bool(neighbours) and all(
            _are_items(left, gap, right) and right not in self._non_splitting for left, gap, right in neighbours
        )

    def _mark_labels(self, nodes: Sequence[MarkupNode]) -> None:
        """Mark as blocks the separate labels among these nodes, such as a menu's links, and what parts them."""
        for run in _inline_runs(nodes):
            self._make_block(*(node for node in run[1:-1] if _ONLY_BARS.fullmatch(node.text)))
        for run in _inline_runs(nodes):
            self._make_block(*_link_labels(run))
            if not _has_own_text(run):
                self._make_block(*_other_labels(run))
        for run in _inline_runs(nodes):
            self._make_block(*_lone_tags_at_start(run), *_lone_tags_at_start(run[::-1]))


def _link_labels(run: Sequence[MarkupNode]) -> Iterator[MarkupNode]:
    """Yield the links that stand side by side or beside a separator, unless a sentence runs through them."""
    is_prose = [has_letters(node.text) and not _is_link(node) for node in run]
    for _, indices in groupby(range(len(run)), key=is_prose.__getitem__):
        links = [index for index in indices if _is_link(run[index])]
        if not links:
            continue
        before = _text_of(run[max(links[0] - 3, 0) : links[0]])[-_CONTEXT:]
        after = _text_of(run[links[-1] + 1 : links[-1] + 4])[:_CONTEXT]
        separator_before, separator_after = _ENDS_WITH_SEPARATOR.search(before), _STARTS_WITH_SEPARATOR.match(after)
        starts_apart = separator_before or not has_letters(before) or before.rstrip().endswith(_SENTENCE_ENDS)
        ends_apart = separator_after or not has_letters(after) or after.lstrip().startswith(_SENTENCE_ENDS)
        stands_apart = starts_apart and ends_apart and (len(links) > 1 or separator_before or separator_after)
        if stands_apart or _is_menu(run[links[0] : links[-1] + 1], after):
            yield from (run[index] for index in links)


def _is_menu(nodes: Sequence[MarkupNode], after: str) -> bool:
    """Return whether the nodes are capitalised links with only space between them, from which no sentence goes on."""
    with_text = [node for node in nodes if node.text.strip()]
    are_labels = all(_is_link(node) and node.text.lstrip()[0].isupper() for node in with_text)
    return len(with_text) > 1 and are_labels and (not after.strip() or after.lstrip()[0].isupper())


def _with_separators_apart(nodes: Sequence[MarkupNode]) -> Iterator[MarkupNode]:
    """Yield the nodes with a separator beside a label cut off the text that it leads to, as in `> Red boots`."""
    is_label = [False, *(node.is_block and _is_link(node) for node in nodes), False]
    for index, node in enumerate(nodes):
        if not isinstance(node, TextNode) or node.is_block:
            yield node
            continue
        leading = _STARTS_WITH_SEPARATOR.match(node.text) if is_label[index] else None
        if leading:
            separator, node = node.split(leading.end())
            yield replace(separator, is_block=True)
        trailing = _ENDS_WITH_SEPARATOR.search(node.text, len(node.text) - _CONTEXT) if is_label[index + 2] else None
        if trailing:
            node, separator = node.split(trailing.start())
            yield from (node, replace(separator, is_block=True))
        else:
            yield node


def _other_labels(run: Sequence[MarkupNode]) -> Iterator[MarkupNode]:
    """Yield the elements, among no text, that do not read on from their neighbours as `<b>Red</b> <i>house</i>` do."""
    with_text = [element for element in _elements(run) if element.text.strip()]
    if len(with_text) == 1 and not any(element.is_word for element in _elements(run)):
        yield with_text[0]
    for left, gap, right in _neighbours(run):
        first = right.text.lstrip()[0]
        if not (first.isupper() or first.isdigit()) or not right.is_translated:
            continue
        if left.is_link or right.is_link:
            yield left if left.is_link else right
        elif "\n" in gap or (not gap and left.text[-1].isalnum() and right.text[0] == first):
            yield right


def _lone_tags_at_start(run: Sequence[MarkupNode]) -> Iterator[MarkupNode]:
    """Yield the icons, images and form fields before the first text, which the model need not see."""
    for node in run:
        if node.text.strip() or (isinstance(node, MarkupElement) and node.is_word):
            return
        if isinstance(node, MarkupElement) and node.name in {"i", "img", "input", "span"}:
            yield node


def _are_items(left: MarkupNode, gap: str, right: MarkupElement) -> bool:
    """Return whether two elements of one name follow each other without a space, or each on a line of its own."""
    if not (isinstance(left, MarkupElement) and left.name == right.name and left.text and right.text):
        return False
    return "\n" in gap or not (gap or left.text[-1].isspace() or right.text[0].isspace())


def _neighbours(nodes: Sequence[MarkupNode]) -> Iterator[tuple[MarkupElement, str, MarkupElement]]:
    """Yield each two successive elements that have text, with the text between them."""
    places = [
        (index, node) for index, node in enumerate(nodes) if isinstance(node, MarkupElement) and node.text.strip()
    ]
    for (first, left), (last, right) in pairwise(places):
        yield left, _text_of(nodes[first + 1 : last]), right


def _inline_runs(nodes: Sequence[MarkupNode]) -> list[list[MarkupNode]]:
    """Return the runs of nodes between the blocks."""
    return [list(run) for is_block, run in groupby(nodes, key=lambda node: node.is_block) if not is_block]


def _has_own_text(nodes: Sequence[MarkupNode]) -> bool:
    """Return whether there is text among the nodes themselves, and not only within their elements."""
    texts = (node.text for node in nodes if isinstance(node, TextNode))
    return any(text.strip() and not _ONLY_BARS.fullmatch(text) for text in texts)


def _elements(nodes: Iterable[MarkupNode]) -> Iterator[MarkupElement]:
    return (node for node in nodes if isinstance(node, MarkupElement))


def _is_link(node: MarkupNode) -> bool:
    return isinstance(node, MarkupElement) and node.is_link


def _text_of(nodes: Sequence[MarkupNode]) -> str:
    return "".join(node.text for node in nodes)
