"""Running text with its markup set aside: what every filter produces, and all later stages work on.

A filter turns a text into a skeleton: markup that is copied, with passages between. A passage is a flat list of
items, which remember how the source spelt them and where, so that any part of it can be copied exactly. The terms
are those of XLIFF.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Literal, NamedTuple

from tolmach.ml.core.errors import InputError

OBJECT_CHAR = "\ufffc"  # stands in a text for an inline code, and in the model's view of it for any protected span
MAX_DEPTH = 100  # of tags within a passage

Range = tuple[int, int]  # the start and the end of a slice


@dataclass(frozen=True, slots=True)
class TextRun:
    """Characters that the model may read.

    If `text` and `raw` are equally long, they correspond character by character. Otherwise the item is copied as a
    whole, so a filter makes an item of its own of each entity or other escape.
    """

    text: str  # without escapes
    raw: str  # as a copy of it is written
    start: int  # in the source


@dataclass(frozen=True, slots=True)
class InlineCode:
    """Markup that stands alone in a sentence, such as an image, a comment or an element that is not translated."""

    markup: "Skeleton"
    start: int  # in the source
    end: int
    is_word: bool | None = None
    """True if it is a word of the sentence, like a variable. False if it only marks a place, like a comment. None if
    only the spaces around it can tell."""
    sample: str = ""
    """A number that the model reads in its place, so that the words around it get the right form."""
    has_prose: bool = False
    """Whether it holds text that ought to be translated and cannot be, which is reported."""


@dataclass(frozen=True, slots=True)
class OpeningTag:
    """The start of an inline element, which a later `ClosingTag` ends. Pairs nest, and never cross."""

    markup: "Skeleton"
    start: int  # in the source


@dataclass(frozen=True, slots=True)
class ClosingTag:
    """The end of the inline element that the last open `OpeningTag` began."""

    markup: "Skeleton"
    start: int  # in the source


PassageItem = TextRun | InlineCode | OpeningTag | ClosingTag


class Fragment(NamedTuple):
    """A stretch of a translated passage, by where it comes from.

    A `translation` is the model's own text, and only that still needs its format's escapes. A `copy` is text of the
    source, and the other kinds are its markup.
    """

    kind: Literal["translation", "copy", "code", "opening", "closing"]
    text: str
    source: Range | None = None  # what it copies or stands for, if that is known


FragmentEscaper = Callable[[list[Fragment]], list[Fragment]]  # makes a translated passage valid in its format


@dataclass
class InlineElement:
    """A pair of tags by the range of the passage's text that it holds, or a code that only marks a place."""

    start: int
    end: int
    first_item: int
    last_item: int
    children: list["InlineElement"] = field(default_factory=list)


class Passage:
    """Text that is translated together, with the inline markup in it.

    `escape` escapes its translation for the format. `keeps_lines` says that its line breaks mean something, as in
    plain text, and are not mere spaces, as in HTML. `keeps_wrapping` says that a translated sentence is to have as
    many lines as its source all the same, as in Markdown.
    """

    def __init__(
        self,
        items: Iterable[PassageItem],
        escape: FragmentEscaper | None = None,
        keeps_lines: bool = False,
        keeps_wrapping: bool = False,
    ) -> None:
        self.items = list(items)
        self.escape = escape
        self.keeps_lines = keeps_lines
        self.keeps_wrapping = keeps_wrapping or keeps_lines
        self.is_partial = False  # a filter had to take a part of its sentence out, to be translated apart
        self.in_icu_message = False  # it is a sentence or a branch of a message with plurals or selections
        self.codes: dict[int, InlineCode] = {}  # those that are words, by their positions in `text`
        self.boundaries: list[int] = []  # the positions in `text` at which a tag stands, in order
        self.root = InlineElement(0, 0, -1, len(self.items))
        self._positions: list[int] = []  # of each item in `text`

        self.text = self._index_items()
        self.root.end = len(self.text)

    def _index_items(self) -> str:
        """Note where each item, code and element lies, and return the text that the items read as."""
        texts: list[str] = []
        position = 0
        open_elements = [self.root]
        for index, item in enumerate(self.items):
            self._positions.append(position)
            if isinstance(item, TextRun):
                texts.append(item.text)
                position += len(item.text)
            elif isinstance(item, InlineCode) and item.is_word is not False:
                self.codes[position] = item
                texts.append(OBJECT_CHAR)
                position += 1
            elif isinstance(item, ClosingTag):
                element = open_elements.pop()
                element.end, element.last_item = position, index
                self.boundaries.append(position)
            else:
                element = InlineElement(position, position, index, index)
                open_elements[-1].children.append(element)
                self.boundaries.append(position)
                if isinstance(item, OpeningTag):
                    open_elements.append(element)
                if len(open_elements) > MAX_DEPTH + 1:
                    raise InputError(f"It has tags more than {MAX_DEPTH} deep within a sentence. Flatten them.")
        return "".join(texts)

    def with_items(self, items: Iterable[PassageItem]) -> "Passage":
        """Return a passage with these items, and with this one's settings."""
        passage = Passage(items, self.escape, self.keeps_lines, self.keeps_wrapping)
        passage.is_partial, passage.in_icu_message = self.is_partial, self.in_icu_message
        return passage

    def with_characters(self, readings: Mapping[int, str]) -> "Passage":
        """Return a passage in which the characters at these positions read otherwise, but are copied as they were."""
        if not readings:
            return self
        changed = sorted(readings)
        items: list[PassageItem] = []
        for item, position in zip(self.items, self._positions, strict=True):
            if isinstance(item, TextRun):
                within = changed[bisect_left(changed, position) : bisect_left(changed, position + len(item.text))]
                items += _reread(item, {place - position: readings[place] for place in within})
            else:
                items.append(item)
        return self.with_items(items)

    def cut_at(self, positions: Iterable[int]) -> "Passage":
        """Return the same passage, but with no run of text that goes on over any of these positions."""
        cuts = sorted(set(positions))
        items: list[PassageItem] = []
        for item, position in zip(self.items, self._positions, strict=True):
            if isinstance(item, TextRun) and len(item.text) == len(item.raw):
                within = cuts[bisect_right(cuts, position) : bisect_left(cuts, position + len(item.text))]
                offsets = pairwise([0, *(cut - position for cut in within), len(item.text)])
                items += (TextRun(item.text[low:high], item.raw[low:high], item.start + low) for low, high in offsets)
            else:
                items.append(item)
        return self.with_items(items)

    def item_range(self, start: int, end: int, with_outer_tags: bool = False) -> Range | None:
        """Return which items spell a range of `text`, with both tags of every pair that has one within the range.

        Return None if such a pair reaches beyond the range, or if the passage is not cut at its ends.
        `with_outer_tags` takes in the pairs that hold just the range, too.
        """
        # All items from `outer_first` to `first` are at the start, and likewise at the end.
        outer_first, outer_last = bisect_left(self._positions, start), bisect_right(self._positions, end)
        first, last = bisect_right(self._positions, start) - 1, bisect_left(self._positions, end)
        is_cut_at_end = end == len(self.text) or last < outer_last
        if first < outer_first or not is_cut_at_end:
            return None
        while first > outer_first and isinstance(self.items[first - 1], TextRun):  # which reads as nothing
            first -= 1
        depth = lowest = 0
        for item in self.items[first:last]:
            depth += isinstance(item, OpeningTag) - isinstance(item, ClosingTag)
            lowest = min(lowest, depth)
        openings = takewhile(lambda item: isinstance(item, OpeningTag), reversed(self.items[outer_first:first]))
        closings = takewhile(lambda item: isinstance(item, ClosingTag), self.items[last:outer_last])
        # How many tags at each end are left over, once all those within have their partners.
        num_outer = min(len(list(openings)) + lowest, len(list(closings)) - (depth - lowest))
        if num_outer < 0:
            return None
        num_outer *= with_outer_tags
        return first + lowest - num_outer, last + depth - lowest + num_outer

    def written_range(self) -> tuple[Range, Range]:
        """Return the ranges of `text` and of the items that are the whole passage, without its outer space."""
        written = [index for index, item in enumerate(self.items) if not isinstance(item, TextRun) or item.raw.strip()]
        first, last = (written[0], written[-1] + 1) if written else (0, 0)
        positions = [*self._positions, len(self.text)]
        return (positions[first], positions[last]), (first, last)

    def has_tag_within(self, start: int, end: int) -> bool:
        """Return whether a tag stands inside a range of `text`, and not merely at one of its ends."""
        return bisect_right(self.boundaries, start) < bisect_left(self.boundaries, end)

    def content(self, start: int, end: int) -> Iterator[TextRun | InlineCode]:
        """Yield the characters and the codes in a range of `text`, without the tags.

        A character that reads as nothing goes with the one after it, or at the very end with the one before.
        """
        first = min(bisect_left(self._positions, start), max(bisect_right(self._positions, start) - 1, 0))
        last = len(self.items) if end == len(self.text) else bisect_left(self._positions, end)
        for index in range(first, last):
            item, position = self.items[index], self._positions[index]
            if isinstance(item, TextRun) and len(item.text) == len(item.raw):
                low, high = max(start - position, 0), end - position
                if item.text[low:high]:
                    yield TextRun(item.text[low:high], item.raw[low:high], item.start + low)
            elif position >= start and (isinstance(item, TextRun) or self.codes.get(position) is item):
                assert isinstance(item, TextRun | InlineCode)
                yield item

    def source_range(self, start: int, end: int) -> Range:
        """Return the place in the source of a range of `text`."""
        content = list(self.content(start, end))
        if not content:
            return 0, 0
        last = content[-1]
        return content[0].start, last.end if isinstance(last, InlineCode) else last.start + len(last.raw)


class BlockEdge(str):
    """An empty piece of markup at each end of several passages that only together stand for a stretch of the source.

    The branches of an ICU message are such, because each repeats the words around their argument.
    """

    position: int  # in the source

    @classmethod
    def at(cls, position: int) -> "BlockEdge":
        """Return the edge at this place in the source."""
        edge = cls()
        edge.position = position
        return edge


def source_place(items: Sequence[PassageItem]) -> Range:
    """Return the range of the source that some items have been read from, and which they may spell otherwise."""
    ends = (
        item.end if isinstance(item, InlineCode) and item.start < item.end else item.start + len(spell([item]))
        for item in items
        if not isinstance(item, OpeningTag)  # whose `lang` may have been rewritten
    )
    return items[0].start, max(ends, default=items[-1].start + len(spell(items[-1:])))


Skeleton = list[str | Passage]  # markup that is copied, with passages between


def passages_of(skeleton: Skeleton) -> Iterator[Passage]:
    """Yield every passage, also those within inline markup, such as an image's description."""
    for part in skeleton:
        if isinstance(part, Passage):
            yield part
            for item in part.items:
                if not isinstance(item, TextRun):
                    yield from passages_of(item.markup)


def spell(parts: Iterable[PassageItem | str | Passage]) -> str:
    """Return items, or a skeleton, as the source spells them."""
    spellings = []
    for part in parts:
        if isinstance(part, str):
            spellings.append(part)
        elif isinstance(part, TextRun):
            spellings.append(part.raw)
        else:
            spellings.append(spell(part.items if isinstance(part, Passage) else part.markup))
    return "".join(spellings)


def _reread(item: TextRun, readings: dict[int, str]) -> Iterator[TextRun]:
    """Yield the run in pieces, so that the characters at these offsets read otherwise and keep their spelling."""
    if len(item.text) != len(item.raw):
        text = "".join(readings.get(offset, character) for offset, character in enumerate(item.text))
        yield TextRun(text, item.raw, item.start)
        return
    done = 0
    for offset, reading in readings.items():
        if done < offset:
            yield TextRun(item.text[done:offset], item.raw[done:offset], item.start + done)
        yield TextRun(reading, item.raw[offset], item.start + offset)
        done = offset + 1
    if done < len(item.text):
        yield TextRun(item.text[done:], item.raw[done:], item.start + done)
