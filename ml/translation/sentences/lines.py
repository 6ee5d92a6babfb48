"""The layout of plain text: which line breaks only wrap a sentence, and where markers and columns are.

The text that comes here has its protected spans masked. Whatever lies outside the ranges that come back is copied.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import regex

from tolmach.ml.translation.passages import Range
from tolmach.ml.translation.word_lists import CAPITALIZES_NOUNS, GERMAN_MONTH, is_function_word

_LINE = re.compile(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_SINGLE_BREAK = frozenset(["\n", "\r\n", "\r"])
_QUOTE_PREFIX = re.compile(r"^[ \t]*(?:>+[ \t])+", re.MULTILINE)
_MARKERS = regex.compile(
    r"""(?:\s*(?:
        [-*+>•◦▪‣·–—]{1,3} | \#{1,6} | \[(?:[ xX]|\d{1,3})\]
        | \d{1,3}(?:\.\d{1,3}){0,5}[.)] | \d{1,2}(?:\.\d{1,2}){2,5} | \d{1,2}\.\d{1,2}(?=\s\p{Lu}\s?\p{Ll})
        | \(?(?:[a-zA-Z]|[ivx]{2,5}|\d{1,3})\) | (?:[a-hA-H]|[IVX]{1,5}|[ivx]{1,5})\.(?!\s\p{L}\.)
    )(?=\s)(?!(?<=\d\.)\sMONTH)|\s*(?:[-•](?=\p{Lu}\p{Ll})|>{1,5}(?=\p{L}))){1,8}""".replace("MONTH", GERMAN_MONTH),
    regex.VERBOSE,
)
# A tab or three spaces part two columns. So do two spaces after a column of options or other codes.
_COLUMN_GAP = regex.compile(
    r"""[ \t]++ (?<= \t[ ]{0,2} | [ ]{3} ) (?<![.!?][ ]{3})
    | (?<= ^[^\p{Ll}]{0,80} \ufffc [^\p{Ll}]{0,40} | ^[ ]{1,20}[\w-]{1,20} ) [ ]{2} (?![ ])""",
    regex.VERBOSE,
)
_PLAIN_LINE = re.compile(r"[^\W\d_]++(?: \S++)++")  # a word that is no marker, and more after single spaces
_MAY_HAVE_COLUMNS = re.compile(r"\t|  ")
_SENTENCE_END = regex.compile(r"""[\p{Sentence_Terminal}:…][\p{Pe}\p{Pf}"'“]{0,3}$""")
_ABBREVIATION_END = regex.compile(r"(?:\b\p{L}\.\s?\p{L}|\p{L} \d{1,2}|\b(?:Mr|Mrs|Ms|Dr|Prof|St|Nr|bzw|ca|vs))\.$")
_INNER_SENTENCE_END = regex.compile(r"\p{L}{3}[.!?]\s+\p{Lu}")

_MIN_WRAP_WIDTH = 30  # characters; nobody wraps narrower, unless by hand
_FULL_SHARE = 0.7  # of the paragraph's width, which a wrapped line reaches with the next word


@dataclass
class _Line:
    """A line that is not blank, as the ranges of its columns."""

    start: int
    cells: list[Range]  # without markers
    has_marker: bool
    first_cell: str  # its text
    last_cell: str

    @property
    def width(self) -> int:
        """The characters from the start of the line to the end of its last cell."""
        return self.cells[-1][1] - self.start

    def column(self, cell: int) -> int:
        """Return how far from the start of the line a cell begins."""
        return self.cells[cell][0] - self.start


def quote_prefixes(text: str) -> dict[int, str]:
    """Return a space for each character that quotes a line, as in mail, so that it is laid out like an indent."""
    return {position: " " for match in _QUOTE_PREFIX.finditer(text) for position in range(*match.span())}


def skip_markers(text: str, start: int, end: int) -> int:
    """Return where the text begins after any list, quote and heading markers."""
    markers = _MARKERS.match(text, start, end)
    return markers.end() if markers else start


def split_lines(text: str, language: str, unwrap: bool) -> Iterator[Range]:
    """Yield the range of each line, or of each column of it. With `unwrap`, a wrapped sentence is one range."""
    if _PLAIN_LINE.fullmatch(text):  # as most texts are
        yield 0, len(text)
        return
    for paragraph in _paragraphs(text):
        wraps = _wrapped_breaks(paragraph, language) if unwrap and len(paragraph) > 1 else set()
        ranges: list[Range] = []
        for index, line in enumerate(paragraph):
            if index in wraps:
                ranges[-1] = ranges[-1][0], line.cells[0][1]
            else:
                ranges += line.cells
        yield from ranges


def trim(text: str, start: int, end: int) -> Range | None:
    """Return the range without the white space at its ends, or None if it has nothing else."""
    part = text[start:end]
    stripped = part.lstrip()
    return (end - len(stripped), start + len(part.rstrip())) if stripped else None


def _paragraphs(text: str) -> Iterator[list[_Line]]:
    """Yield the runs of lines that have no blank line between them."""
    paragraph: list[_Line] = []
    previous_end = 0
    for match in _LINE.finditer(text):
        line = _read_line(text, *match.span())
        if paragraph and (line is None or text[previous_end : match.start()] not in _SINGLE_BREAK):
            yield paragraph
            paragraph = []
        if line:
            paragraph.append(line)
        previous_end = match.end()
    if paragraph:
        yield paragraph


def _read_line(text: str, start: int, end: int) -> _Line | None:
    """Return a line cut into its columns, or None if it has only white space and markers."""
    gaps: list[Range] = []
    if _MAY_HAVE_COLUMNS.search(text, start, end):
        gaps = [(start + gap.start(), start + gap.end()) for gap in _COLUMN_GAP.finditer(text[start:end]) if gap[0]]
    cells: list[Range] = []
    has_marker = False
    for (_, cell_start), (cell_end, _) in pairwise([(start, start), *gaps, (end, end)]):
        after_markers = skip_markers(text, cell_start, min(cell_end + 1, end))
        has_marker |= not cells and after_markers > cell_start
        if cell := trim(text, min(after_markers, cell_end), cell_end):
            cells.append(cell)
    if not cells:
        return None
    return _Line(start, cells, has_marker, text[slice(*cells[0])], text[slice(*cells[-1])])


def _wrapped_breaks(paragraph: list[_Line], language: str) -> set[int]:
    """Return the numbers of the lines that go on with the sentence of the line before.

    In doubt a line stays a line, because files with a sentence to a line are as common as wrapped ones.
    """
    width = max(line.width for line in paragraph)
    # Whether the lines from each one on come to the end of a sentence, before anything else begins.
    reaches_end = [False] * (len(paragraph) + 1)
    for index in reversed(range(len(paragraph))):
        goes_on = index + 1 < len(paragraph) and _is_plain(paragraph[index + 1]) and reaches_end[index + 1]
        reaches_end[index] = goes_on or _has_sentence_end(paragraph[index].last_cell)

    certain, likely = set[int](), set[int]()
    for index, (line, following) in enumerate(pairwise(paragraph), 1):
        if not _may_continue(line, following):
            continue
        first_word, last_word = following.first_cell.split(maxsplit=1)[0], line.last_cell.rsplit(maxsplit=1)[-1]
        is_full = line.width + 1 + len(first_word) >= max(_FULL_SHARE * width, _MIN_WRAP_WIDTH)
        is_hanging = following.column(0) > line.column(0)
        is_unfinished = last_word[-1] in ",;-" or (last_word.islower() and is_function_word(last_word, language))
        ends = reaches_end[index]

        is_label = line.last_cell.count(" ") < 3 and first_word[0].isupper()  # such as `Sign in`
        if is_unfinished and not is_label and (ends or (is_full and not first_word[0].isupper())):
            certain.add(index)
        elif first_word[0].islower():
            began_sentence = index - 1 in certain or not line.last_cell[0].islower()
            is_phrase = len(paragraph) == 2 or line.last_cell.count(" ") >= 2
            if (is_full and (ends or is_hanging or began_sentence)) or (ends and began_sentence and is_phrase):
                certain.add(index)
        elif is_full and ends:
            # A capital starts a sentence, unless the language or the text gives one to other words too.
            tells_nothing = not first_word[0].isupper() or line.last_cell.isupper() or language in CAPITALIZES_NOUNS
            opens_sentence = first_word.istitle() and is_function_word(first_word, language, opening=True)
            if not opens_sentence:
                (certain if tells_nothing else likely).add(index)

    is_wrapped = bool(certain) or any(_INNER_SENTENCE_END.search(line.last_cell) for line in paragraph[:-1])
    return certain | likely if is_wrapped else certain


def _may_continue(line: _Line, following: _Line) -> bool:
    """Return whether the following line could go on with this one's sentence.

    A table's row goes on only in its last column.
    """
    if not _is_plain(following) or not (line.last_cell[-1] == "," or any(map(str.isalpha, line.last_cell))):
        return False
    if _SENTENCE_END.search(line.last_cell[-4:]) and not _ABBREVIATION_END.search(line.last_cell[-8:]):
        return False
    return len(line.cells) == 1 or following.column(0) >= line.column(-1) - 2


def _is_plain(line: _Line) -> bool:
    """Return whether a line has neither columns nor a marker."""
    return len(line.cells) == 1 and not line.has_marker


def _has_sentence_end(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-4:]) or _INNER_SENTENCE_END.search(text))
