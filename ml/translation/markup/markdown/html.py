"""The HTML within Markdown, which the filter for HTML reads."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.attributes import read_attributes
from tolmach.ml.translation.markup.html import HTML, parse_html
from tolmach.ml.translation.markup.markdown.escaper import BlockContext
from tolmach.ml.translation.markup.skeleton import skeleton_of
from tolmach.ml.translation.markup.tree import MarkupElement
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Fragment, Passage, PassageItem, Range, Skeleton, TextRun

TAG = re.compile(
    r"""<!--.*?(?:-->|(?P<unclosed>\Z)) | <(?P<slash>/?) (?P<name>[A-Za-z][\w-]*+) (?:[^<>"']|"[^"]*+"|'[^']*+')*+ >""",
    re.VERBOSE | re.DOTALL,
)
_QUOTE_MARKER_AS_SPACE = "\v"
_INDENT = re.compile(rf"(?<=[\r\n])[ \t{_QUOTE_MARKER_AS_SPACE}]+")


class EmbeddedHtml:
    """Reads the blocks and tags of one document. All positions are in the source."""

    def __init__(self, source: str, options: TextOptions, languages: LanguagePair, blocks: Sequence[Range]) -> None:
        self._source = source
        self._options = options
        self._languages = languages
        self._left_alone: list[Range] = []  # in order, and apart
        for start, end in sorted(self._left_alone_across(blocks)):
            if not self.leaves_alone(start):
                self._left_alone.append((start, end))

    def leaves_alone(self, position: int) -> bool:
        """Return whether a place is in an element that is not translated, and that began in an earlier block."""
        index = bisect_right(self._left_alone, position, key=lambda element: element[0])
        return index > 0 and position < self._left_alone[index - 1][1]

    def ends_sentence(self, tag: str) -> bool:
        """Return whether a tag of HTML is that of a block, such as `<br>`."""
        match = TAG.fullmatch(tag)
        return bool(match and match["name"] and self._read_tag(tag, match["name"], 0)[0].is_block)

    def tag(self, start: int, end: int, context: BlockContext) -> tuple[Skeleton, bool]:
        """Return a tag with passages for its attributes, and whether its element is translated."""
        tag = TAG.fullmatch(self._without_quote_markers(start, end, context))
        if not tag or not tag["name"] or tag["slash"]:
            return [self._source[start:end]], True
        element, skeleton = self._read_tag(tag[0], tag["name"], start)
        return _fitted(skeleton, context), element.is_translated

    def block(self, start: int, end: int, context: BlockContext) -> Skeleton:
        """Return the skeleton of a block, in which an element that is left alone may end, and another begin."""
        skeleton: Skeleton = []
        index = bisect_right(self._left_alone, start, key=lambda element: element[1])
        for first, last in self._left_alone[index : index + 2]:
            first, last = min(max(first, start), end), min(last, end)
            skeleton += [*self._parse(start, first, context), self._source[first:last]]
            start = last
        return skeleton + self._parse(start, end, context)

    def _parse(self, start: int, end: int, context: BlockContext) -> Skeleton:
        """Return the skeleton of a range of the source that is HTML."""
        text = self._without_quote_markers(start, end, context)
        # A lone tag makes the block only as long as it comes first, so it must be no part of a sentence.
        first = TAG.match(text)
        is_lone = first and f"</{first['name']}".lower() not in text.lower() and text[first.end() :][:1].isspace()
        cut = first.end() if first and is_lone else 0
        try:
            skeleton = parse_html(text[:cut], self._options, self._languages, start) if cut else []
            skeleton += parse_html(text[cut:], self._options, self._languages, start + cut) if text[cut:] else []
        except InputError as error:
            line = self._source.count("\n", 0, start) + 1
            raise InputError(f"The HTML that begins at line {line:,} cannot be read by itself. {error}") from None
        return _fitted(skeleton, context)

    def _read_tag(self, tag: str, name: str, start: int) -> tuple[MarkupElement, Skeleton]:
        """Return the element that a start tag begins, marked as if it stood alone, and its skeleton."""
        element = MarkupElement(name.lower(), HTML, start, tag, attributes=read_attributes(tag))
        return element, skeleton_of(element, self._options, self._languages)

    def _left_alone_across(self, blocks: Sequence[Range]) -> Iterator[Range]:
        """Yield the comments and untranslated elements that end in a later block than they begin in."""
        start_tags = defaultdict[str, list[re.Match[str]]](list)
        comment_end, last_comment_end = 0, self._source.rfind("-->")
        for start, end in blocks:
            for tag in TAG.finditer(self._source, max(start, comment_end), end):
                name = (tag["name"] or "").lower()
                if tag["unclosed"] is not None and end <= last_comment_end:
                    comment_end = self._source.index("-->", end) + len("-->")
                    yield tag.start(), comment_end
                elif name and not tag["slash"]:
                    start_tags[name].append(tag)
                elif name and start_tags[name]:
                    start_tag = start_tags[name].pop()
                    if start_tag.start() < start and not self._read_tag(start_tag[0], name, 0)[0].is_translated:
                        yield start_tag.start(), tag.end()

    def _without_quote_markers(self, start: int, end: int, context: BlockContext) -> str:
        """Return a range of the source with white space for each `>` that quotes a line, until `_fitted` undoes it."""
        markers = rf"(?<=[\r\n])(?:[ \t]*+>){{0,{context.quote_depth}}}"
        return re.sub(markers, lambda match: match[0].replace(">", _QUOTE_MARKER_AS_SPACE), self._source[start:end])


def _fitted(skeleton: Skeleton, context: BlockContext) -> Skeleton:
    """Return a skeleton of HTML that can be written into a quote or a table's cell."""
    if not (context.quote_depth or context.is_cell):
        return skeleton
    return [_with_quote_markers(part) if isinstance(part, str) else _fitted_passage(part, context) for part in skeleton]


def _fitted_passage(passage: Passage, context: BlockContext) -> Passage:
    def fitted_item(item: PassageItem) -> PassageItem:
        if isinstance(item, TextRun):
            return replace(item, raw=_with_quote_markers(item.raw))
        return replace(item, markup=_fitted(item.markup, context))

    def escape_for_cell(fragments: list[Fragment]) -> list[Fragment]:
        escaped = passage.escape(fragments) if passage.escape else fragments
        return [fragment._replace(text=re.sub(r"\\?\|", "&#124;", fragment.text)) for fragment in escaped]

    escape = escape_for_cell if context.is_cell else passage.escape
    return Passage(map(fitted_item, passage.items), escape, passage.keeps_lines)


def _with_quote_markers(text: str) -> str:
    """Return the text with a `>` again for each quote marker that was read as white space."""
    return _INDENT.sub(lambda indent: indent[0].replace(_QUOTE_MARKER_AS_SPACE, ">"), text)
