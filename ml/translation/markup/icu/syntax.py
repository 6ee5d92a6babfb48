"""Parsing a skeleton as an ICU message.

The format's filter has run before, and may have cut the message at a block tag. So the whole skeleton is read as one
text, in which a single character stands for each piece of markup.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.markup.icu.messages import (
    MAX_NESTING,
    Boundary,
    Branch,
    BranchingArgument,
    FormatMarkup,
    IcuDialect,
    IcuMessage,
    LiteralText,
    MessagePart,
    NumberSign,
    Variable,
    slice_literal,
)
from tolmach.ml.translation.passages import (
    OBJECT_CHAR,
    ClosingTag,
    InlineCode,
    OpeningTag,
    Passage,
    PassageItem,
    Skeleton,
    TextRun,
)
from tolmach.ml.translation.word_lists import ORDINAL_WITH_DOT

_LONE_MARKUP = "\x1e"  # is white space to a regular expression, so it may stand between two branches
_HEAD = re.compile(
    r"\{\s*+(?P<name>[^{},]{1,200}+),\s*+(?P<kind>plural|selectordinal|select)\s*+,"
    r"(?:\s*+offset\s*+:\s*+(?P<offset>\d{1,9}+))?(?=[^{}]*+\{)"
)
_CHOICE_HEAD = re.compile(r"\{\s*+\w++\s*+,\s*+choice\s*+,")
_BRANCH_HEAD = re.compile(
    rf"(?P<indent>\s*+)(?P<selector>[^{{}},{OBJECT_CHAR}\s][^{{}},{OBJECT_CHAR}\n]*?)(?<!\s)\s*+\{{"
)
_PLURAL_SELECTOR = re.compile(r"=-?\d{1,15}(?:\.\d{1,15})?|\w+")
_END = re.compile(r"\s*+\}")
_LINE_BREAK = re.compile(r"[ \t]*+[\r\n][ \t\r\n]*+")
# What ends a run of literal text. A line break does only at the end of a branch, where it is layout.
_SIGN = re.compile(r"[{}#']|(?<![ \t\r\n])[ \t]*+[\r\n][ \t\r\n]*+(?=\})")
_QUOTED = re.compile(r"'(?:[^']|'')*+'")
_VARIABLE = re.compile(rf"\{{\{{[^{{}}{OBJECT_CHAR}{_LONE_MARKUP}]*+\}}\}}|\{{[^{{}}{OBJECT_CHAR}{_LONE_MARKUP}]*+\}}")
_ORDINAL_SUFFIX = r"(?:st|nd|rd|th|e|er|re|ère|ème|de|ste|:[ae]|\.?[ºª°]|-[а-яії]{1,3})(?!\w)"
_ANGULAR_NAME = re.compile(r"\{\s*+VAR_(?:PLURAL|SELECT)")
_ELISION = re.compile(r"\w'\{\w++(?:,|\}(?!'))")  # French `l'{name}` is meant for a library without quoting


class _MalformedError(InputError):
    """The text is no message of the dialect that was tried."""


def read_message(skeleton: Skeleton, language: str) -> tuple[IcuMessage, IcuDialect] | None:
    """Return the skeleton as an ICU message with its dialect, or None if it has no argument with branches.

    Raise `InputError` if it has a broken one.
    """
    source = _FlatSkeleton(skeleton)
    has_choice = bool(_CHOICE_HEAD.search(source.text))
    if not (has_choice or _HEAD.search(source.text)):
        return None
    dialect = IcuDialect(doubles_apostrophes=has_choice or "''" in source.text)
    if _ANGULAR_NAME.search(source.text):
        dialect = IcuDialect(has_quoting=False, has_number_sign=False)
    elif _ELISION.search(source.text):
        dialect = IcuDialect(has_quoting=False)
    try:
        return _Parser(source, dialect, language).message(()), dialect
    except _MalformedError:
        dialect = replace(dialect, has_quoting=False)
        return _Parser(source, dialect, language).message(()), dialect


class _FlatSkeleton:
    """A skeleton as one text, of which any range can be had back as tokens or as markup."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._tokens: list[LiteralText | FormatMarkup] = []
        for part in skeleton:
            if isinstance(part, str):
                self._tokens.append(Boundary([part]))
            else:
                self._tokens += (_token(item, part) for item in part.items)
                self._tokens.append(Boundary([]))
        texts = list(map(self._text_of, self._tokens))
        self.text = "".join(texts)
        self._positions = list(accumulate(map(len, texts), initial=0))

    def tokens(self, start: int, end: int) -> Iterator[LiteralText | FormatMarkup]:
        """Yield the literals and the markup in a range of `text`."""
        if start == end:
            return
        for index in range(bisect_right(self._positions, start) - 1, bisect_left(self._positions, end)):
            token, position = self._tokens[index], self._positions[index]
            if isinstance(token, LiteralText):
                yield from slice_literal(token, start - position, end - position)
            else:
                yield token

    def markup(self, start: int, end: int) -> Skeleton:
        """Return a range of `text` as markup that is copied."""
        skeleton: Skeleton = []
        for token in self.tokens(start, end):
            skeleton += [token.item.raw] if isinstance(token, LiteralText) else token.markup
        return skeleton

    def code(self, start: int, end: int) -> InlineCode:
        """Return the range, which begins and ends with a character, as a word that is copied."""
        items = [token.item for token in self.tokens(start, end) if isinstance(token, LiteralText)]
        return InlineCode(self.markup(start, end), items[0].start, items[-1].start + len(items[-1].raw), is_word=True)

    @staticmethod
    def _text_of(token: LiteralText | FormatMarkup) -> str:
        if isinstance(token, LiteralText):
            return token.item.text or _LONE_MARKUP
        return OBJECT_CHAR if isinstance(token, OpeningTag | ClosingTag) else _LONE_MARKUP


class _Parser:
    """A recursive-descent parser of one message. Each private method reads one construct at the current position."""

    def __init__(self, source: _FlatSkeleton, dialect: IcuDialect, language: str) -> None:
        self._source = source
        self._text = source.text
        self._dialect = dialect
        self._position = 0
        self._ordinal_suffix = re.compile(_ORDINAL_SUFFIX + (r"|\." if language in ORDINAL_WITH_DOT else ""))
        self._brace_ends = _brace_ends(source.text)

    def message(self, heads: tuple[re.Match[str], ...]) -> IcuMessage:
        """Return the parts up to the end of the branch, or of the text. `heads` are those of the arguments around
        it."""
        message: IcuMessage = []
        while sign := _SIGN.search(self._text, self._position):
            message += self._take(sign.start())
            if sign[0] == "'":
                message += self._apostrophe(in_plural=bool(heads) and heads[-1]["kind"] != "select")
            elif sign[0] == "#":
                message += self._number_sign(heads)
            elif sign[0] == "{":
                message.append(self._braces(heads))
            elif heads:
                return message
            else:  # ICU prints a closing brace that closes nothing
                message.append(Boundary(self._take_markup(sign.end())))
        if heads:
            raise self._malformed(heads[-1], "a closing brace is missing")
        return [*message, *self._take(len(self._text))]

    def _apostrophe(self, in_plural: bool) -> IcuMessage:
        """Read an apostrophe, a doubled one or a quotation, and return its literal text."""
        start = self._position
        following = self._text[start + 1 : start + 2]
        if not self._dialect.has_quoting or following not in {"'", "{", "}", "#" if in_plural else "'"}:
            return self._take(start + 1)
        self._position += 1
        if following == "'":
            return self._take(start + 2)
        quoted = _QUOTED.match(self._text, start)
        if not quoted:
            raise _MalformedError("An apostrophe begins a quotation that does not end.")
        message: IcuMessage = []
        while (apostrophe := self._text.find("''", self._position, quoted.end() - 1)) >= 0:
            message += self._take(apostrophe + 1)
            self._position += 1
        message += self._take(quoted.end() - 1)
        self._position += 1
        return message

    def _number_sign(self, heads: tuple[re.Match[str], ...]) -> IcuMessage:
        """Read a `#`, which within a plural is its number.

        Only some libraries print the number within a `select`, but it is what the author means.
        """
        plurals = [head for head in heads if head["kind"] != "select"]
        if not (plurals and self._dialect.has_number_sign):
            return self._take(self._position + 1)
        plural, code = plurals[-1], self._source.code(self._position, self._position + 1)
        suffix = self._ordinal_suffix.match(self._text, self._position + 1)
        ordinal_suffix = suffix[0] if suffix and plural["kind"] == "selectordinal" else ""
        self._position += 1 + len(ordinal_suffix)
        name, offset = plural["name"].strip(), int(plural["offset"] or 0)
        return [NumberSign(name, offset, plural is not heads[-1], ordinal_suffix, code)]

    def _braces(self, heads: tuple[re.Match[str], ...]) -> MessagePart:
        """Read what an opening brace begins: an argument with branches, a variable, or nothing."""
        start = self._position
        if head := _HEAD.match(self._text, start):
            if len(heads) == MAX_NESTING:
                raise InputError(f"Its ICU message has arguments more than {MAX_NESTING} deep. Flatten them.")
            return self._argument((*heads, head))
        if variable := _VARIABLE.match(self._text, start):
            if variable[0].startswith("{{") and self._dialect.has_quoting:
                raise _MalformedError("Only a template has doubled braces, and it knows no quoting.")
            return self._variable(variable.end())
        if _CHOICE_HEAD.match(self._text, start) and start in self._brace_ends:
            choice = self._variable(self._brace_ends[start])
            return replace(choice, code=replace(choice.code, has_prose=True))
        if heads:
            raise self._malformed(heads[-1], "a branch has an opening brace that begins no argument")
        return Boundary(self._take_markup(start + 1))

    def _variable(self, end: int) -> Variable:
        start, self._position = self._position, end
        name = self._text[start:end].strip("{}").partition(",")[0].strip()
        return Variable(name, self._source.code(start, end))

    def _argument(self, heads: tuple[re.Match[str], ...]) -> BranchingArgument | Variable:
        """Read the argument whose head is the last of `heads`. One that prose only quotes in part is a variable."""
        head = heads[-1]
        head_markup = self._take_markup(head.end())
        branches: dict[str, Branch] = {}
        while branch_head := _BRANCH_HEAD.match(self._text, self._position):
            selector = branch_head["selector"]
            if head["kind"] != "select" and not _PLURAL_SELECTOR.fullmatch(selector):
                break
            if selector in branches:
                raise self._malformed(head, f'it has two branches "{selector}"')
            branches[selector] = self._branch(branch_head, heads)

        if branches and (end := _END.match(self._text, self._position)):
            tail, whole = self._take_markup(end.end()), self._source.code(head.start(), end.end())
            name, offset = head["name"].strip(), int(head["offset"] or 0)
            return BranchingArgument(name, head["kind"], offset, head_markup, branches, tail, whole.start, whole.end)
        if head.start() not in self._brace_ends:
            raise self._malformed(head, "a closing brace is missing")
        rest = self._text[self._position : self._brace_ends[head.start()]].strip()
        if not rest.startswith(("...", "…")):
            raise self._malformed(head, f'"{_excerpt(rest)}" is no branch such as "other {{...}}"')
        self._position = head.start()  # prose about ICU gives a part of a message
        return self._variable(self._brace_ends[head.start()])

    def _branch(self, branch_head: re.Match[str], heads: tuple[re.Match[str], ...]) -> Branch:
        indent = self._take_markup(branch_head.start("selector"))
        self._position = branch_head.end("selector")
        line_break = _LINE_BREAK.match(self._text, branch_head.end())
        opening = self._take_markup((line_break or branch_head).end())
        content = self.message(heads)
        if not _has_paired_tags(content):
            raise self._malformed(heads[-1], "an element begins or ends within a branch, but not both")
        closing = self._take_markup(self._text.index("}", self._position) + 1)
        return Branch(indent, opening, content, closing, is_on_own_lines=bool(line_break))

    def _take(self, end: int) -> IcuMessage:
        """Return the parts up to `end`, and go on from there."""
        start, self._position = self._position, end
        return list(self._source.tokens(start, end))

    def _take_markup(self, end: int) -> Skeleton:
        """Return all up to `end` as markup, and go on from there."""
        start, self._position = self._position, end
        return self._source.markup(start, end)

    def _malformed(self, head: re.Match[str], cause: str) -> _MalformedError:
        beginning = _excerpt(self._text[head.start() : head.start() + 200])
        return _MalformedError(f'In its ICU argument "{beginning}", {cause}. Correct the message.')


def _token(item: PassageItem, origin: Passage) -> LiteralText | FormatMarkup:
    """Return an item of a passage as a part of a message."""
    if isinstance(item, InlineCode) and len(item.markup) == 1:
        raw = item.markup[0]
        # A filter may have taken two branches for a template's code, as in `{# file} other {file #}`.
        if isinstance(raw, str) and raw.startswith("{"):
            item = TextRun(raw, raw, item.start)
    return LiteralText(item, origin) if isinstance(item, TextRun) else item


def _brace_ends(text: str) -> dict[int, int]:
    """Return, for each opening brace that has a partner, the position after that."""
    ends: dict[int, int] = {}
    starts: list[int] = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            starts.append(brace.start())
        elif starts:
            ends[starts.pop()] = brace.end()
    return ends


def _has_paired_tags(message: IcuMessage) -> bool:
    """Return whether each element that begins or ends in a message does both."""
    depth = 0
    for token in message:
        if isinstance(token, OpeningTag):
            depth += 1
        elif isinstance(token, ClosingTag):
            depth -= 1
        if depth < 0:
            return False
    return depth == 0


def _excerpt(text: str) -> str:
    words = " ".join(text.replace(OBJECT_CHAR, "").split())
    return words if len(words) <= 40 else f"{words[:40]}…"
