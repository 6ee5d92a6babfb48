"""Assembling a passage's translated sentences and all that the model did not see: tags, codes and the text between.

There are three steps. The translation is cut into chunks, the tags go among them where `tag_placement` says, and
each space between two chunks is put on the right side of the tags that stand there.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

from tolmach.ml.translation.output.tag_placement import OutputChunk, place_children
from tolmach.ml.translation.passages import (
    ClosingTag,
    Fragment,
    InlineCode,
    InlineElement,
    OpeningTag,
    Passage,
    PassageItem,
    Range,
    Skeleton,
    TextRun,
)
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis
from tolmach.ml.translation.words import Word, join_words, needs_space

WriteMarkup = Callable[[Skeleton], str]  # which translates any passages within it, such as an image's description

_SPACE = Fragment("translation", " ")


class _PlacedTag(NamedTuple):
    """Markup between two chunks, and the side of it on which a space goes if there is one between them."""

    kind: Literal["opening", "closing", "lone"]
    fragments: list[Fragment]
    space: Literal["before", "after", "both", "within"]


def assemble_passage(
    passage: Passage, hypotheses: Sequence[CheckedHypothesis], write_markup: WriteMarkup, wrap: bool
) -> list[Fragment]:
    """Return the translated passage. With `wrap`, a sentence that was wrapped over lines has as many again."""
    if len(hypotheses) == 1 and hypotheses[0].source.text == passage.text and _is_plain(passage, hypotheses[0]):
        return [Fragment("translation", join_words(hypotheses[0].words))]
    chunks = _ChunkCutter(passage, write_markup, wrap and passage.keeps_wrapping).cut(hypotheses)
    if not passage.root.children:  # as in most
        return [fragment for chunk in chunks for fragment in (*chunk.space, *chunk.content)]
    return _with_spaces(_TagArranger(passage, chunks, write_markup).arrange(), chunks)


def copy_items(items: Iterable[PassageItem], write_markup: WriteMarkup) -> list[Fragment]:
    """Return the fragments that spell the items as the source does."""
    fragments: list[Fragment] = []
    for is_text, group in groupby(items, key=lambda item: isinstance(item, TextRun)):
        if is_text:
            texts = [item for item in group if isinstance(item, TextRun)]
            source = texts[0].start, texts[-1].start + len(texts[-1].raw)
            fragments.append(Fragment("copy", "".join(text.raw for text in texts), source))
        else:
            fragments += (_copy_markup(item, write_markup) for item in group if not isinstance(item, TextRun))
    return fragments


def _copy_markup(item: InlineCode | OpeningTag | ClosingTag, write_markup: WriteMarkup) -> Fragment:
    if isinstance(item, InlineCode):
        return Fragment("code", write_markup(item.markup), (item.start, item.end))
    kind: Literal["opening", "closing"] = "closing" if isinstance(item, ClosingTag) else "opening"
    return Fragment(kind, write_markup(item.markup), (item.start, item.start))


def _is_plain(passage: Passage, hypothesis: CheckedHypothesis) -> bool:
    """Return whether nothing will come between a sentence's words or ask about them, so that they can be one text."""
    if passage.root.children or passage.escape or hypothesis.source.spans or _is_wrapped(hypothesis):
        return False
    return all(word.alignment is None for word in hypothesis.words)


def _is_wrapped(hypothesis: CheckedHypothesis) -> bool:
    """Return whether the hypothesis's source runs over several lines."""
    return "\n" in hypothesis.source.text or "\r" in hypothesis.source.text


class _ChunkCutter:
    """Cuts a passage's translated sentences, and the text that is copied between them, into chunks."""

    def __init__(self, passage: Passage, write_markup: WriteMarkup, wrap: bool) -> None:
        self._passage = passage
        self._write_markup = write_markup
        self._wrap = wrap
        self._chunks: list[OutputChunk] = []

    def cut(self, hypotheses: Sequence[CheckedHypothesis]) -> list[OutputChunk]:
        """Return the chunks of the whole passage, in the order in which the model wrote them."""
        position = 0
        for hypothesis in hypotheses:
            source = hypothesis.source
            if self._passage.has_tag_within(source.start, source.end) and hypothesis.spells_source:
                continue  # a copy has each tag in its exact place, even within a word
            self._add_copy(position, source.start)
            self._add_sentence(hypothesis, follows_sentence=0 < position == source.start)
            position = source.end
        self._add_copy(position, len(self._passage.text))
        return self._chunks

    def _copy(self, start: int, end: int) -> list[Fragment]:
        return copy_items(self._passage.content(start, end), self._write_markup)

    def _cut_at_tags(self, start: int, end: int) -> list[Range]:
        """Return the parts of a range of the passage that lie between its tags."""
        boundaries = self._passage.boundaries
        cuts = boundaries[bisect_right(boundaries, start) : bisect_left(boundaries, end)]
        return [(first, last) for first, last in pairwise([start, *cuts, end]) if first < last]

    def _add_copy(self, start: int, end: int) -> None:
        self._chunks += (
            OutputChunk([], self._copy(*part), part, copied=part) for part in self._cut_at_tags(start, end)
        )

    def _add_sentence(self, hypothesis: CheckedHypothesis, follows_sentence: bool) -> None:
        """Add the chunks of a translated sentence. `follows_sentence` says that nothing parts it from the last."""
        source, words = hypothesis.source, hypothesis.words
        segment = source.start, source.end
        breaks = self._line_breaks(hypothesis)
        if _is_plain(self._passage, hypothesis):
            words = [Word("", join_words(words))]
        for index, word in enumerate(words):
            is_spaced = index and not (self._parts_words(word) or self._parts_words(words[index - 1]))
            space = word.space if is_spaced else ""
            # A script without spaces has none between its sentences either, but the other language may want one.
            if not index and follows_sentence and not needs_space(self._passage.text[source.start - 1], source.text):
                space = " " if needs_space(self._chunks[-1].content[-1].text, word.text) else ""
            spaces = breaks.get(index) or ([Fragment("translation", space)] if space else [])
            for content, copied in self._contents(word, hypothesis):
                self._chunks.append(OutputChunk(spaces, content, segment, copied, word, hypothesis))
                spaces = []

    def _parts_words(self, word: Word) -> bool:
        """Return whether a word is a lone tag that did the work of a space in the source, as in `one<br/>two`."""
        if word.span is None or word.span.kind != "tag" or word.span.start == 0:
            return False
        text = self._passage.text
        before, after = text[word.span.start - 1], text[word.span.end : word.span.end + 1]
        return before.isalnum() and after.isalnum() and needs_space(before, after)

    def _contents(self, word: Word, hypothesis: CheckedHypothesis) -> list[tuple[list[Fragment], Range | None]]:
        """Return the content of each of the word's chunks, with the range of the passage that it is tied to."""
        passage, span = self._passage, word.span
        if span and span.replacement:
            term = Fragment("translation", span.replacement, passage.source_range(span.start, span.end))
            return [([term], None if passage.has_tag_within(span.start, span.end) else (span.start, span.end))]
        if span:
            return [(self._copy(*part), part) for part in self._cut_at_tags(span.start, span.end)]
        if word.alignment is None:
            return [([Fragment("translation", word.text)], None)]
        original = hypothesis.source.words[int(word.alignment.argmax())]
        return [([Fragment("translation", word.text, passage.source_range(original.start, original.end))], None)]

    def _line_breaks(self, hypothesis: CheckedHypothesis) -> dict[int, list[Fragment]]:
        """Return the source's line breaks with their indents, by the words before which they now come."""
        source, words = hypothesis.source, hypothesis.words
        if not (self._wrap and _is_wrapped(hypothesis)):
            return {}
        lengths = (
            len(word.space) + (word.span.end - word.span.start if word.span else len(word.text)) for word in words
        )
        offsets = list(accumulate(lengths, initial=0))
        gaps = [
            index
            for index, (left, right) in enumerate(pairwise(words), 1)
            if right.space or not (right.is_punctuation or needs_space(left.text, right.text))
        ]
        breaks = {}
        for word in source.words[1:]:
            if gaps and ("\n" in word.space or "\r" in word.space):
                space_start = word.start - len(word.space)
                offset = offsets[-1] * (space_start - source.start) / len(source.text)
                gap = min(gaps, key=lambda index: abs(offsets[index] - offset))
                gaps = gaps[gaps.index(gap) + 1 :]
                breaks[gap] = self._copy(space_start, word.start)
        return breaks


class _TagArranger:
    """Puts tags and chunks in order. A copy stays in the element that held it, wherever the model has put it."""

    def __init__(self, passage: Passage, chunks: list[OutputChunk], write_markup: WriteMarkup) -> None:
        self._passage = passage
        self._chunks = chunks
        self._write_markup = write_markup
        self._output: list[OutputChunk | _PlacedTag] = []
        # Both are by an element's first item.
        self._copies = defaultdict[int, deque[int]](deque)  # the copied chunks directly within it, not yet output
        self._holds_copies = set[int]()  # at any depth
        for index, chunk in enumerate(chunks):
            if chunk.copied:
                ancestors = [element.first_item for element in _elements_around(passage.root, chunk.copied)]
                self._copies[ancestors[-1]].append(index)
                self._holds_copies.update(ancestors)

    def arrange(self) -> list[OutputChunk | _PlacedTag]:
        """Return all chunks and tags in the order of the output, without the spaces between them."""
        self._add_content(self._passage.root, 0, len(self._chunks))
        return self._output

    def _add_content(self, parent: InlineElement, start: int, end: int) -> None:
        """Add an element's children and words, which are the chunks from `start` to `end`."""
        copies = self._copies[parent.first_item]
        for place in place_children(parent, self._chunks, start, end):
            self._add_chunks(copies, start, place.start)
            self._add_element(parent.children[place.child], place.start, place.end)
            start = place.end
        self._add_chunks(copies, start, end)
        self._output += (self._chunks[index] for index in copies)

    def _add_chunks(self, copies: deque[int], start: int, end: int) -> None:
        """Add the words in a range, and the element's own copies up to its end, also those that lie before it."""
        while copies and copies[0] < start:
            self._output.append(self._chunks[copies.popleft()])
        for index in range(start, end):
            if copies and copies[0] == index:
                self._output.append(self._chunks[copies.popleft()])
            elif self._chunks[index].copied is None:
                self._output.append(self._chunks[index])

    def _add_element(self, element: InlineElement, start: int, end: int) -> None:
        """Add an element with its tags, around the chunks from `start` to `end`."""
        if start == end and element.first_item not in self._holds_copies:
            self._output.append(self._without_words(element))
            return
        opening, closing = copy_items(
            [self._passage.items[element.first_item], self._passage.items[element.last_item]], self._write_markup
        )
        # A space goes outside the element, unless the source had it only inside.
        is_space_inside = self._spaces_at(element.start) == (False, True)
        self._output.append(_PlacedTag("opening", [opening], "after" if is_space_inside else "before"))
        self._add_content(element, start, end)
        is_space_inside = self._spaces_at(element.end) == (True, False)
        self._output.append(_PlacedTag("closing", [closing], "before" if is_space_inside else "after"))

    def _without_words(self, element: InlineElement) -> OutputChunk | _PlacedTag:
        """Return a lone tag, or an element for which no word is left. That keeps its source text where it can."""
        text, items = self._passage.text, self._passage.items[element.first_item : element.last_item + 1]
        held = text[element.start : element.end]
        if held.isspace():
            return _PlacedTag("lone", copy_items(items, self._write_markup), "within")
        edges = (edge for edge in (element.start, element.end) if 0 < edge < len(text))
        is_part_of_word = any(text[edge - 1 : edge + 1].isalnum() for edge in edges)
        if any(map(str.isalpha, held)) and not is_part_of_word and not any(map(str.isdigit, held)):
            return OutputChunk([_SPACE], copy_items(items, self._write_markup), (element.start, element.end))
        # What it held is in the translation already, and a number or a part of a word must not come twice.
        tags = copy_items((item for item in items if not isinstance(item, TextRun)), self._write_markup)
        follows_space, precedes_space = self._spaces_at(element.start)[0], self._spaces_at(element.end)[1]
        if not follows_space:
            return _PlacedTag("lone", tags, "after")
        return _PlacedTag("lone", tags, "both" if precedes_space else "before")

    def _spaces_at(self, position: int) -> tuple[bool, bool]:
        """Return whether the source has white space just before a position, and just after it."""
        text = self._passage.text
        return text[max(position - 1, 0) : position].isspace(), text[position : position + 1].isspace()


def _elements_around(element: InlineElement, copied: Range) -> Iterator[InlineElement]:
    """Yield the elements that hold the whole range, the outermost first."""
    while True:
        yield element
        index = bisect_left(element.children, copied[1], key=lambda child: child.end)
        if index == len(element.children) or element.children[index].start > copied[0]:
            return
        element = element.children[index]


def _with_spaces(arranged: list[OutputChunk | _PlacedTag], chunks: list[OutputChunk]) -> list[Fragment]:
    """Return the fragments of the arranged chunks and tags, with the spaces between them.

    `chunks` are in the order in which the model wrote them.
    """
    predecessors = {chunk: previous for previous, chunk in pairwise([None, *chunks])}
    fragments: list[Fragment] = []
    tags: list[_PlacedTag] = []
    previous = None
    for part in arranged:
        if isinstance(part, _PlacedTag):
            tags.append(part)
            continue
        is_in_order = part in predecessors and predecessors[part] is previous
        fragments += _tags_and_space(tags, part.space if is_in_order else _new_space(previous, part))
        fragments += part.content
        previous, tags = part, []
    return fragments + _tags_and_space(tags, [])


def _new_space(left: OutputChunk | None, right: OutputChunk) -> list[Fragment]:
    """Return the space between two chunks that the model did not write side by side."""
    if left is None or any(chunk.copied and not chunk.word for chunk in (left, right)):
        return []  # text between sentences has its own
    if right.space or (right.word and right.word.is_punctuation):
        return right.space
    return [_SPACE] if needs_space(left.content[-1].text, right.content[0].text) else []


def _tags_and_space(tags: list[_PlacedTag], space: list[Fragment]) -> list[Fragment]:
    """Return the tags between two chunks with the space among them. The pairs have their way before the lone tags."""
    parts = [tag.fragments for tag in tags]
    if space and not any(tag.space == "within" for tag in tags):
        latest = next((n for n, tag in enumerate(tags) if (tag.kind, tag.space) == ("opening", "before")), len(tags))
        closings = (n + 1 for n in range(latest) if (tags[n].kind, tags[n].space) == ("closing", "after"))
        position = next((n for n in range(max(closings, default=0), latest) if tags[n].space != "after"), latest)
        if position < latest and tags[position].space == "both":
            parts.insert(position + 1, [_SPACE])
        parts.insert(position, space)
    return [fragment for part in parts for fragment in part]
