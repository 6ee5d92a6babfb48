"""Writing a translated passage so that Markdown reads the source's markup in it, and no other.

What a character means in Markdown depends on the whole paragraph. So the parser reads each translation, and repairs
are made until it finds exactly the markup that was put in. Most translations need none.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise

import regex
from markdown_it.common.utils import normalizeReference

from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.markup.markdown.emphasis import (
    as_html,
    is_delimiter,
    with_flanking_delimiters,
    with_unlike_delimiters,
)
from tolmach.ml.translation.markup.markdown.parser import LinkDefinitions, parse_blocks, parse_inline
from tolmach.ml.translation.passages import Fragment

Repair = Callable[[list[Fragment]], list[Fragment]]

_SPACE = Fragment("translation", " ")
_ESCAPES = {"<": "&lt;", "&": "&amp;"}  # which every dialect reads, unlike a backslash before these
_ALREADY_ESCAPED = r"\\[!-/:-@\[-`{-~](*SKIP)(*FAIL)"
# Each finds the characters that may begin or end one kind of markup.
_SYNTAX = [
    r"!(?=\[)",
    r"(?<=\S)\*|\*(?=\S)",
    r"(?<![^\W_])_(?=\S)|(?<=\S)_(?![^\W_])",
    r"`",
    r"~",
    r"[\[\]]|(?<=\])\(",
    r"<(?=\S)",
    r"[${]|:(?=[a-z+-])",
]
_BACKSLASH = re.compile(r"\\(?![^!-/:-@\[-`{-~])")
_ENTITY = r"&(?=#?\w{1,32};)"
_COLLIDING = re.compile(r"``|\]\[|\$[\d$]|[\w:]:[a-z+-]|[a-z0-9]:\w")  # code spans, formulas and emoji with a neighbour
_RULE = re.compile(r"[-+*_=:| \t]*")  # a thematic break, a heading's underline, a table's second row, or nothing
_TASK = re.compile(r"\[[ xX]\](?:\s|$)")
_MAY_BE_REPAIRED = re.compile(r"[*_~<&$\\{|\r\n]")
_MAY_PAIR = r"[*`~\[\]$]|(?<![^\W_])_|_(?![^\W_])|<(?=\S)|\\\Z"  # with something beyond the text that it is in
_ESCAPE = re.compile(r"(&#?\w{1,32};|\\[!-/:-@\[-`{-~])")
_MARKER = re.compile(r"[!-/:-@\[-`{-~]")


@dataclass(frozen=True)
class BlockContext:
    """What the block around a passage demands of its text."""

    reserved: str = r"(*FAIL)"  # a pattern for the characters that would end it, such as `|` in a table
    starts_line: bool = False
    is_cell: bool = False
    is_underlined: bool = False  # with dashes
    quote_depth: int = 0

    def reserving(self, pattern: str) -> "BlockContext":
        """Return the context with the characters of a further pattern reserved."""
        return replace(self, reserved=f"{self.reserved}|{pattern}")


@dataclass(frozen=True)
class MarkdownEscaper:
    """Escapes the translation of one passage of Markdown, with as few repairs as make it parse as it is meant."""

    context: BlockContext
    references: LinkDefinitions | None = None  # None for a link's title, which has no markup
    labels: Mapping[int, str] = field(default_factory=dict)
    """For each link whose text is its label, by the place of its `]` in the source."""

    def __call__(self, fragments: list[Fragment]) -> list[Fragment]:
        fragments = list(self._with_labels(_without_stray_spaces(list(self._with_breaks_apart(fragments)))))
        # The fewest that suffice, from the mildest on, or else all.
        count = next((count for count in range(len(_REPAIRS)) if self._suffice(_REPAIRS[:count], fragments)), None)
        repairs = _REPAIRS[:count]
        for repair in repairs[-2::-1]:  # the last one was needed, but the others may not have been
            fewer = [kept for kept in repairs if kept is not repair]
            if self._suffice(fewer, fragments):
                repairs = fewer
        return self._repaired(fragments, repairs)

    def escape_with_label(self, fragments: list[Fragment], label: str) -> list[Fragment]:
        """Escape the description in `![description]`, which comes with the `]` or `][]` that ends it."""
        end = [fragment for fragment in fragments if fragment.kind == "code"][-1]
        description = self([fragment for fragment in fragments if fragment is not end])
        return [*description, _with_label(end, label)]

    def reads_alike(self, source: str, target: str, is_alone: bool) -> bool:
        """Return whether a text that is Markdown already can stand for `source`, with the same markup and no other.

        `is_alone` says that the source is the whole passage, so that nothing in it can pair with a neighbour.
        """
        source, target = (re.sub(self._line_end, "\n", text) for text in (source, target))
        first, *others = target.split("\n")
        is_one_line = self.context.is_cell or not (self.context.starts_line or "\n" in source)
        if others and is_one_line:
            return False
        if any(not line or len(parse_blocks(f"text\n{line}", {})) > len(parse_blocks("text", {})) for line in others):
            return False
        if self.context.starts_line and _starts_block(target) and not _starts_block(source):
            return False
        risks = [self.context.reserved, *[_MAY_PAIR] * (not is_alone), *[r"\|"] * self.context.is_underlined]
        risky = regex.compile("|".join([_ALREADY_ESCAPED, *risks, r"\\\Z"]))
        if Counter(risky.findall(target)) - Counter(risky.findall(source)):
            return False
        try:
            return bool(first) and self._markup_counts(source) == self._markup_counts(target)
        except InputError:  # brackets that nest too deep
            return False

    def as_text(self, target: str, is_alone: bool) -> str:
        """Return a text on one line and with no markup. It may be plain or have escapes already, and those stay."""
        text = re.sub(rf" *+(?:{self._line_end})+", " ", target)
        if not is_alone or _ESCAPE.search(text):  # what a mark would pair with is then out of the parser's sight
            text = regex.sub(
                f"{_ALREADY_ESCAPED}|{_MAY_PAIR}", lambda mark: _ESCAPES.get(mark[0], "\\" + mark[0]), text
            )
        pieces = enumerate(_ESCAPE.split(text))
        fragments = [Fragment("copy" if n % 2 else "translation", piece) for n, piece in pieces if piece]
        return "".join(fragment.text for fragment in self(fragments))

    def _markup_counts(self, text: str) -> Counter[str]:
        tokens = [] if self.references is None else parse_inline(text, self.references)
        return Counter(markup.token.type for markup in tokens if not markup.token.type.endswith("break"))

    def _suffice(self, repairs: Sequence[Repair], fragments: list[Fragment]) -> bool:
        """Return whether the fragments parse as they are meant once these repairs are made."""
        try:
            return self._is_read_as_meant(self._repaired(fragments, repairs))
        except InputError:  # brackets that nest too deep, until they are escaped
            return False

    def _repaired(self, fragments: list[Fragment], repairs: Sequence[Repair]) -> list[Fragment]:
        """Return the fragments with these repairs made, and with the escapes that their block always needs."""
        for repair in repairs:
            fragments = repair(fragments)
        fragments = _with_final_backslashes_escaped(fragments)
        fragments = _escaped(fragments, self.context.reserved, in_copies=True)
        if self.context.is_underlined:  # with a bar, even an escaped one, it could be the head of a table
            fragments = _escaped(fragments, r"\|", in_copies=True, escapes={"|": "&#124;"})
        return self._within_one_block(fragments)

    def _with_breaks_apart(self, fragments: list[Fragment]) -> Iterator[Fragment]:
        """Make a fragment of each line break with its indent, and escape the model's backslashes and entities."""
        line_break = regex.compile(rf"\\[^\r\n](*SKIP)(*FAIL)|((?:\\|(?<! ) *+){self._line_end})")
        fragments = [
            fragment._replace(text=_BACKSLASH.sub(r"\\\\", re.sub(r"[\r\n]+", " ", fragment.text)))
            if fragment.kind == "translation"
            else fragment
            for fragment in fragments
        ]
        for fragment in _escaped(fragments, _ENTITY):
            parts = line_break.split(fragment.text) if fragment.kind == "copy" else [fragment.text]
            yield from (fragment._replace(text=part) for part in parts if part)

    @property
    def _line_end(self) -> str:
        """The pattern for a line break with the quote markers and the indent after it."""
        return rf"(?:\r\n?|\n)(?:[ \t]*+>){{0,{self.context.quote_depth}}}[ \t]*+"

    def _as_parsed(self, fragment: Fragment) -> str:
        """Return a fragment's text as the inline parser would get it."""
        if (fragment.kind, fragment.text) == ("code", "#"):  # the number of an ICU plural, and no heading
            return "0"
        return re.sub(self._line_end, "\n", fragment.text)

    def _with_labels(self, fragments: list[Fragment]) -> Iterator[Fragment]:
        """Turn `[text]` and `[text][]` into `[text][label]`, unless the text still finds its definition."""
        starts: list[int] = []
        for index, fragment in enumerate(fragments):
            if fragment.kind == "opening":
                starts.append(index + 1)
            elif fragment.kind == "closing" and fragment.source:
                start, label = starts.pop(), self.labels.get(fragment.source[0])
                if label and not _resolves(fragments[start:index], label, fragments[index + 1 : index + 2]):
                    fragment = _with_label(fragment, label)
            yield fragment

    def _within_one_block(self, fragments: list[Fragment]) -> list[Fragment]:
        """Let no line start a block. One that merely wraps is joined to the line before, and another is escaped."""
        breaks = [index for index, fragment in enumerate(fragments) if _is_break(fragment)]
        output: list[Fragment] = []
        for start, end in pairwise([-1, *breaks, len(fragments)]):
            line = fragments[start + 1 : end]
            if start >= 0 and self._interrupts(line):
                is_hard = _is_hard_break(fragments[start])
                output += [fragments[start], *_with_start_escaped(line)] if is_hard else [_SPACE, *line]
            else:
                output += fragments[max(start, 0) : end]
        if self.context.starts_line and _starts_block("".join(map(self._as_parsed, output))):
            return _with_start_escaped(output)
        return output

    def _interrupts(self, line: list[Fragment]) -> bool:
        """Return whether a line would end the paragraph that it is meant to continue."""
        text = "".join(map(self._as_parsed, line))
        if line and not _is_text(line[0]):  # a tag alone on its line starts a block only after a blank line
            return len(parse_blocks(f"text\n{text}", {})) > len(parse_blocks("text", {}))
        return _starts_block(text)

    def _is_read_as_meant(self, fragments: list[Fragment]) -> bool:
        """Return whether the parser finds markup in just the fragments that are meant to be markup."""
        if self.references is None:
            return True
        texts = list(map(self._as_parsed, fragments))
        tokens = parse_inline("".join(texts), self.references)
        starts = [markup.start for markup in tokens]
        ends = list(accumulate(map(len, texts)))
        for fragment, text, end in zip(fragments, texts, ends, strict=True):
            start = end - len(text)
            within = tokens[bisect_left(starts, start) : bisect_left(starts, end)]
            if _is_text(fragment):
                expected = ["hardbreak"] if _is_hard_break(fragment) else []
                is_right = [markup.token.type for markup in within] == expected
            elif not within:  # as an ICU argument, which means nothing in Markdown
                is_right = fragment.kind == "code" and not parse_inline(text, self.references)
            else:  # it may be several tokens, as `<kbd>Esc</kbd>` is
                is_right = (within[0].start, within[-1].end) == (start, end)
                if is_delimiter(fragment):
                    is_right &= (within[0].token.nesting > 0) == (fragment.kind == "opening") and len(within) == 1
            if not is_right:
                return False
        return True


def _with_label(link_end: Fragment, label: str) -> Fragment:
    """Return the end of a link as `][label]`, with any attributes that it had."""
    attributes = link_end.text.removeprefix("]").removeprefix("[]")
    return link_end._replace(text=f"][{label}]{attributes}")


def _resolves(link_text: list[Fragment], label: str, following: list[Fragment]) -> bool:
    """Return whether a link's text is still its label, whatever repairs are made, and nothing seems to continue it."""
    text = "".join(fragment.text for fragment in link_text)
    may_be_repaired = _MAY_BE_REPAIRED.search(text)
    is_continued = any(fragment.text.startswith(("(", "[", ":")) for fragment in following)
    return normalizeReference(text) == normalizeReference(label) and not (may_be_repaired or is_continued)


def _is_text(fragment: Fragment) -> bool:
    return fragment.kind in {"translation", "copy"}


def _is_translation(fragment: Fragment) -> bool:
    return fragment.kind == "translation"


def _is_break(fragment: Fragment) -> bool:
    return fragment.kind == "copy" and ("\n" in fragment.text or "\r" in fragment.text)


def _is_hard_break(fragment: Fragment) -> bool:
    return _is_break(fragment) and fragment.text.startswith(("\\", "  "))


def _without_stray_spaces(fragments: list[Fragment]) -> list[Fragment]:
    """Drop spaces at the ends of lines, where they would make a hard break or an indented block."""
    output: list[Fragment] = []
    for fragment in fragments:
        if _is_break(fragment):
            while output and not output[-1].text.strip(" \t"):
                output.pop()
        if fragment.text.strip(" \t") or (output and not _is_break(output[-1])):
            output.append(fragment)
    return output


def _starts_block(text: str) -> bool:
    """Return whether a text at the start of a line would be read as anything but a paragraph."""
    if text[:1].isalpha():
        return False
    if _RULE.fullmatch(text.partition("\n")[0]) or _TASK.match(text):
        return True
    return [token.type for token in parse_blocks(text, {})[:1]] != ["paragraph_open"]


def _with_start_escaped(line: list[Fragment]) -> list[Fragment]:
    """Escape the marker in `# a` or `1. a`. Markup has no escape, so it gets a space that is no indent."""
    text = "".join(fragment.text for fragment in line)
    if line and _is_text(line[0]) and _MARKER.match(text.lstrip("0123456789")):
        escaped = _escaped(line, r"(?<=\A\d*+).(?<!\d)", in_copies=True)
        if escaped != line:
            return escaped
    return [Fragment("translation", "&#32;"), *line]


def _with_final_backslashes_escaped(fragments: list[Fragment]) -> list[Fragment]:
    """Escape each backslash that ends a fragment, where it would change what follows.

    A backslash that ends a copied path would escape what now follows it. In a table even `\\\\|` escapes the bar.
    """
    output = list(fragments)
    for index, fragment in enumerate(fragments):
        following = fragments[index + 1].text if index + 1 < len(fragments) else ""
        count = len(fragment.text) - len(fragment.text.rstrip("\\"))
        if count and not following:
            output[index] = fragment._replace(text=fragment.text[: count % 2 - 2] + "&#92;")
        elif count % 2 and not (following[0].isalnum() or (following[0] == " " and "\n" not in following)):
            output[index] = fragment._replace(text=fragment.text + "\\")
    return output


def _escaped(
    fragments: list[Fragment], pattern: str, in_copies: bool = False, escapes: Mapping[str, str] = _ESCAPES
) -> list[Fragment]:
    """Escape each character that the pattern finds in the whole passage, if it is in what the model wrote."""
    text = "".join(fragment.text for fragment in fragments)
    positions = [match.start() for match in regex.finditer(f"{_ALREADY_ESCAPED}|{pattern}", text)]
    output: list[Fragment] = []
    start = 0
    for fragment in fragments:
        end = start + len(fragment.text)
        if _is_translation(fragment) or (in_copies and _is_text(fragment)):
            characters = list(fragment.text)
            for position in positions[bisect_left(positions, start) : bisect_left(positions, end)]:
                characters[position - start] = escapes.get(text[position], "\\" + text[position])
            fragment = fragment._replace(text="".join(characters))
        output.append(fragment)
        start = end
    return output


def _with_codes_apart(fragments: list[Fragment]) -> list[Fragment]:
    """Put a space between a code span, a formula or an emoji and a neighbour that would run into it."""
    output = fragments[:1]
    for left, right in pairwise(fragments):
        junctions = (left.text[-1] + right.text[0], left.text[-2:] + right.text[0], left.text[-1] + right.text[:2])
        if "code" in {left.kind, right.kind} and any(map(_COLLIDING.fullmatch, junctions)):
            output.append(_SPACE)
        output.append(right)
    return output


# From the mildest to the plainest to see. A copy is escaped last, because it may be an address.
_REPAIRS: list[Repair] = [
    with_flanking_delimiters,
    _with_codes_apart,
    *(partial(_escaped, pattern=pattern) for pattern in _SYNTAX),
    with_unlike_delimiters,
    *(partial(_escaped, pattern=pattern, in_copies=True) for pattern in _SYNTAX),
    as_html,
]
