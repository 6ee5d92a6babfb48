"""From the text of one Markdown block to its passage."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from markdown_it.common.utils import unescapeAll

from tolmach.ml.translation.markup.markdown.escaper import BlockContext, MarkdownEscaper
from tolmach.ml.translation.markup.markdown.html import TAG, EmbeddedHtml
from tolmach.ml.translation.markup.markdown.parser import (
    LinkDefinitions,
    MarkupToken,
    markup_of,
    parse_inline,
    title_range,
)
from tolmach.ml.translation.passages import (
    ClosingTag,
    InlineCode,
    OpeningTag,
    Passage,
    PassageItem,
    Range,
    Skeleton,
    TextRun,
)

_SENTENCE_BREAK = "\x1e"  # a record separator, at which `segmentation` always cuts
_SPELT_OTHERWISE = re.compile(r"\\[!-/:-@\[-`{-~]|&#?\w{1,32};|[\n|]")
_DEFINITION_LABEL = re.compile(r"\[(?:\\.|[^\\\]])*+\]:", re.DOTALL)
_WITHOUT_LABEL = re.compile(r"\](?:\[\]|(?!\[))")
_IS_WORD = {"attributes": False, "footnote": False, "emoji": None, "image": None, "jsx": None}  # or True
_QUOTES = {'"': '"', "'": "'", "(": "()"}
# What could pair with the text around an image, which is written apart from its description.
_IN_DESCRIPTION = r"[\[\]`]|<(?=\S)"


class BlockText:
    """A block's text as the inline parser reads it: without the markers before its lines, and with `|` for `\\|`."""

    def __init__(self, source: str, lines: Sequence[Range], is_cell: bool) -> None:
        self._source = source
        self.offsets: list[int] = []  # of each character in the source, and of the end
        for start, end in lines:
            self.offsets += range(start, end + 1)
        self.text = "\n".join(source[start:end] for start, end in lines)
        if is_cell:
            bars = {lines[0][0] + match.end() - 1 for match in re.finditer(r"\\\|", self.text)}
            self.offsets = [offset for offset in self.offsets if offset not in bars]
            self.text = self.text.replace("\\|", "|")

    def raw(self, start: int, end: int) -> str:
        """Return a range of `text` as the source spells it."""
        return self._source[self.offsets[start] : self.offsets[end]]


class InlineReader:
    """Turns one block into its skeleton. Positions are in the block's text, until they go into an item."""

    def __init__(self, block: BlockText, references: LinkDefinitions, html: EmbeddedHtml) -> None:
        self._references = references
        self._html = html
        self._text, self._raw, self._offsets = block.text, block.raw, block.offsets
        self._labels: dict[int, str] = {}  # as `MarkdownEscaper.labels`

    def prose(self, context: BlockContext) -> Skeleton:
        """Return the skeleton of a paragraph, a heading or a cell, which is one passage."""
        tokens, end = parse_inline(self._text, self._references), len(self._text)
        items = _with_labels_apart(list(self._items(tokens, 0, end, context)))
        escaper = MarkdownEscaper(context, self._references, self._labels)
        return [Passage(items, escaper, keeps_wrapping=True)]

    def definition(self, context: BlockContext) -> Skeleton:
        """Return the skeleton of a link's definition, of which only the title is translated."""
        label = _DEFINITION_LABEL.match(self._text)
        assert label
        return self._with_title(0, label.end(), len(self._text), context)

    def _items(self, tokens: list[MarkupToken], start: int, end: int, context: BlockContext) -> Iterator[PassageItem]:
        """Yield the items of a range that has these tokens."""
        end_tags = {first: tokens[last] for first, last in _paired_tags(tokens).items()}
        paired_ends = {end_tag.start for end_tag in end_tags.values()}
        link_text_start = 0
        for index, markup in enumerate(_with_attributes_attached(tokens)):
            if markup.start < start:  # a part of the item before
                continue
            kind = markup.token.type
            if kind == "hardbreak":
                text_end = start + len(self._text[start : markup.start].rstrip(" "))
                text_end = text_end if self._text[markup.start] == "\n" else markup.start
                yield from self._characters(start, text_end)
                yield self._as_text(_SENTENCE_BREAK, text_end, markup.end)
                start = markup.end
                continue

            yield from self._characters(start, markup.start)
            if kind == "html_inline":
                item, start = self._tag(markup, end_tags.get(index), markup.start in paired_ends, context)
                yield from (
                    _between_sentences(item, self._offsets[start])
                    if self._html.ends_sentence(markup.token.content)
                    else [item]
                )
            else:
                link_text_start = markup.end if kind == "link_open" else link_text_start
                yield self._item(markup, link_text_start, context)
                start = markup.end
        yield from self._characters(start, end)

    def _item(self, markup: MarkupToken, link_text_start: int, context: BlockContext) -> PassageItem:
        """Return the item for a token of Markdown's own markup. `link_text_start` is that of the last link."""
        start, end, token = markup
        skeleton: Skeleton = [self._raw(start, end)]
        if token.type == "link_close":
            skeleton = self._link_end(link_text_start, start, end, context)
        elif token.type == "image":
            skeleton = self._image(markup, context)
        if token.nesting:
            return (OpeningTag if token.nesting > 0 else ClosingTag)(skeleton, self._offsets[start])
        return InlineCode(skeleton, self._offsets[start], self._offsets[end], _IS_WORD.get(token.type, True))

    def _characters(self, start: int, end: int) -> Iterator[TextRun]:
        """Yield an item for each escape, entity and line break, and one for each run of text between them."""
        for match in _SPELT_OTHERWISE.finditer(self._text, start, end):
            if start < match.start():
                yield self._as_text(self._text[start : match.start()], start, match.start())
            yield self._as_text(unescapeAll(match[0]), *match.span())
            start = match.end()
        if start < end:
            yield self._as_text(self._text[start:end], start, end)

    def _as_text(self, text: str, start: int, end: int) -> TextRun:
        return TextRun(text, self._raw(start, end), self._offsets[start])

    def _tag(
        self, markup: MarkupToken, end_tag: MarkupToken | None, ends_pair: bool, context: BlockContext
    ) -> tuple[PassageItem, int]:
        """Return the item for a tag of HTML, and its end. An element that is not translated is one code."""
        start, end = self._offsets[markup.start], self._offsets[markup.end]
        skeleton, is_translated = self._html.tag(start, end, context)
        if ends_pair:
            return ClosingTag(skeleton, start), markup.end
        if end_tag is None:  # a comment or a stray end tag only marks a place, but an image may be a word
            may_be_word = markup.token.content[1].isalpha() and not self._html.ends_sentence(markup.token.content)
            return InlineCode(skeleton, start, end, None if may_be_word else False), markup.end
        if is_translated:
            return OpeningTag(skeleton, start), markup.end
        is_word = None if markup.token.content.lower().startswith(("<sub", "<sup")) else True
        return InlineCode(
            [self._raw(markup.start, end_tag.end)], start, self._offsets[end_tag.end], is_word
        ), end_tag.end

    def _link_end(self, text_start: int, start: int, end: int, context: BlockContext) -> Skeleton:
        """Return what follows the text of a link or an image: `](destination "title")`, `][label]`, `][]` or `]`."""
        if self._text.startswith("](", start, end):
            return self._with_title(start, start + 2, end, context)
        if _WITHOUT_LABEL.match(self._text, start, end):
            label = " ".join(self._text[text_start:start].split())
            self._labels[self._offsets[start]] = label.replace("|", "\\|") if context.is_cell else label
        return [self._raw(start, end)]

    def _image(self, markup: MarkupToken, context: BlockContext) -> Skeleton:
        """Return the skeleton of an image, with passages for its description and its title."""
        start = markup.start + len("![")
        end = start + len(markup.token.content)
        tokens = list(markup_of(markup.token.children or [], start))
        items = list(self._items(tokens, start, end, context))
        tail = self._link_end(start, end, markup.end, context)
        within = replace(context, starts_line=False).reserving(_IN_DESCRIPTION)
        escaper = MarkdownEscaper(within, self._references, self._labels)
        if label := self._labels.get(self._offsets[end]):
            # The end of the image depends on the description, so it must pass through the same escaper.
            items.append(InlineCode(tail, self._offsets[end], self._offsets[markup.end], is_word=False))
            return ["![", Passage(items, partial(escaper.escape_with_label, label=label))]
        return ["![", Passage(items, escaper), *tail]

    def _with_title(self, start: int, destination: int, end: int, context: BlockContext) -> Skeleton:
        """Return a range as markup, with a passage for the title that may follow the link's `destination`."""
        title = title_range(self._text[destination:end])
        if title is None:
            return [self._raw(start, end)]
        first, last = destination + title[0], destination + title[1]
        within = replace(context, starts_line=False).reserving(f"[`{_QUOTES[self._text[first - 1]]}]")
        passage = Passage(self._characters(first, last), MarkdownEscaper(within))
        return [self._raw(start, first), passage, self._raw(last, end)]


def _with_attributes_attached(tokens: list[MarkupToken]) -> Iterator[MarkupToken]:
    """Extend each link, image and code span over the `{.class}` that touches it, and must go on touching it."""
    attributes_ends = {markup.start: markup.end for markup in tokens if markup.token.type == "attributes"}
    for markup in tokens:
        takes_attributes = markup.token.type in {"link_close", "image", "code_inline"}
        yield markup._replace(end=attributes_ends.get(markup.end, markup.end)) if takes_attributes else markup


def _between_sentences(item: PassageItem, end: int) -> list[PassageItem]:
    """Return the item between two breaks, so that no sentence runs across it."""
    return [TextRun(_SENTENCE_BREAK, "", item.start), item, TextRun(_SENTENCE_BREAK, "", end)]


def _paired_tags(tokens: list[MarkupToken]) -> dict[int, int]:
    """Return the index of each HTML element's end tag, by that of its start tag. No pair crosses another."""
    pairs: dict[int, int] = {}
    open_elements: list[tuple[str, int]] = []  # with an empty name for those of Markdown
    open_by_name = defaultdict[str, list[int]](list)  # their places in that list

    def close(place: int) -> None:
        while len(open_elements) > place:
            open_by_name[open_elements.pop()[0]].pop()

    for index, markup in enumerate(tokens):
        tag = TAG.fullmatch(markup.token.content) if markup.token.type == "html_inline" else None
        name = tag["name"].lower() if tag and tag["name"] else ""
        if markup.token.nesting < 0:
            close(open_by_name[""][-1])
        elif markup.token.nesting > 0 or (tag and name and not tag["slash"] and not tag[0].endswith("/>")):
            open_by_name[name].append(len(open_elements))
            open_elements.append((name, index))
        elif tag and tag["slash"] and open_by_name[name][-1:] > open_by_name[""][-1:]:
            pairs[open_elements[open_by_name[name][-1]][1]] = index
            close(open_by_name[name][-1])
    return pairs


def _with_labels_apart(items: list[PassageItem]) -> list[PassageItem]:
    """Part links that stand side by side with no word between them, as in a menu, so that each is translated alone."""
    parted: list[PassageItem] = []
    in_link: list[bool] = []  # for each open element
    for item in items:
        if isinstance(item, OpeningTag):
            in_link.append(item.markup == ["["])
            if in_link[-1]:
                parted.append(TextRun(_SENTENCE_BREAK, "", item.start))
        elif isinstance(item, TextRun) and not any(in_link) and any(map(str.isalpha, item.text)):
            return items
        parted.append(item)
        if isinstance(item, ClosingTag) and in_link.pop():
            parted.append(TextRun(_SENTENCE_BREAK, "", item.start))
    return parted
