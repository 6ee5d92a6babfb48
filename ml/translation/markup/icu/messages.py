"""An ICU message as a tree: literal text, variables, the format's markup, and arguments that choose among branches."""

from collections.abc import Iterator
from dataclasses import dataclass

from tolmach.ml.translation.passages import ClosingTag, InlineCode, OpeningTag, Passage, Skeleton, TextRun

MAX_NESTING = 10  # of arguments within arguments


@dataclass(frozen=True)
class IcuDialect:
    """The rules of ICU that a message follows. Angular and Flutter use its arguments without all of them."""

    has_quoting: bool = True
    has_number_sign: bool = True
    doubles_apostrophes: bool = False  # also where one alone would do


@dataclass(frozen=True, slots=True)
class LiteralText:
    """Text without ICU's quoting, with the passage that knows how to escape it for its format."""

    item: TextRun
    origin: Passage


@dataclass(frozen=True, slots=True)
class Boundary:
    """Markup that no sentence crosses."""

    markup: Skeleton


@dataclass(frozen=True, slots=True)
class Variable:
    """An argument that is copied whole, such as `{name}` or `{day, date, short}`."""

    name: str
    code: InlineCode


@dataclass(frozen=True, slots=True)
class NumberSign:
    """A `#`, which prints the number of the plural around it, less the offset."""

    name: str
    offset: int
    is_in_select: bool
    ordinal_suffix: str  # the `th` of `#th`
    code: InlineCode  # without that


@dataclass(frozen=True)
class Branch:
    """One branch of an argument. Its `indent`, selector, `opening`, `content` and `closing` spell it in that order."""

    indent: Skeleton
    opening: Skeleton
    content: "IcuMessage"
    closing: Skeleton
    is_on_own_lines: bool


@dataclass(frozen=True)
class BranchingArgument:
    """A `plural`, `selectordinal` or `select`. Its `head`, `branches` and `tail` spell it in that order."""

    name: str
    kind: str
    offset: int
    head: Skeleton
    branches: dict[str, Branch]  # by their selectors
    tail: Skeleton
    start: int  # in the source
    end: int

    @property
    def is_plural(self) -> bool:
        """Whether it chooses by a number, as `plural` and `selectordinal` do."""
        return self.kind != "select"


FormatMarkup = InlineCode | OpeningTag | ClosingTag | Boundary
MessagePart = LiteralText | Variable | NumberSign | BranchingArgument | FormatMarkup
IcuMessage = list[MessagePart]


def slice_literal(literal: LiteralText, start: int, end: int) -> Iterator[LiteralText]:
    """Yield the part of a literal that lies in a range of its text. An escape goes whole with its first character."""
    item, start = literal.item, max(start, 0)
    if len(item.text) != len(item.raw):
        if start == 0 < end:
            yield literal
    elif start < min(end, len(item.text)):
        yield LiteralText(TextRun(item.text[start:end], item.raw[start:end], item.start + start), literal.origin)


def has_argument(message: IcuMessage) -> bool:
    """Return whether a message has a plural or a select among its own parts."""
    return any(isinstance(token, BranchingArgument) for token in message)


def markup_text(markup: Skeleton) -> str:
    """Return the markup as it is written, with the plain text of any passage in it."""
    return "".join(part if isinstance(part, str) else part.text for part in markup)


def message_length(message: IcuMessage) -> int:
    """Return about how many characters it takes to write the message."""
    return sum(map(_length, message))


def _length(token: MessagePart) -> int:
    if isinstance(token, BranchingArgument):
        branches = (len(selector) + 2 + message_length(branch.content) for selector, branch in token.branches.items())
        return len(markup_text(token.head)) + sum(branches)
    if isinstance(token, LiteralText):
        return len(token.item.raw)
    return len(markup_text(token.code.markup if isinstance(token, Variable | NumberSign) else token.markup))
