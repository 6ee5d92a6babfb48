"""Where a passage's sentences are, and which part of each the model should see.

The text that comes here has its protected spans masked. Whatever lies between the sentences is copied.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import pairwise

import regex
import sentencex

from tolmach.ml.translation.options import SplitMode
from tolmach.ml.translation.passages import OBJECT_CHAR, Range
from tolmach.ml.translation.sentences.lines import skip_markers, split_lines, trim
from tolmach.ml.translation.word_lists import (
    CAPITALIZES_NOUNS,
    GERMAN_MONTH,
    ORDINAL_WITH_DOT,
    is_abbreviation,
    is_function_word,
)
from tolmach.ml.translation.words import ProtectedSpan, Word

_WINDOW = 2000  # characters; the splitter gets no more at once
_BETWEEN_ESCAPED_BREAKS = re.compile("[^\x1e]+")
_ONE_SENTENCE = re.compile(r"[\w ,-]*+.?")  # nothing in it could end an earlier one
_QUOTES = regex.compile(r"""["„“”«»‹›「」『』()\[\]（）]|(?<!\w)['‘‚]|['’](?!\w)""")
# What is still part of the sentence that has just ended.
_TAIL = regex.compile(r"""(?:["'“”’«»‹›*_\p{Pe}](?!\w)|\s»(?=\s))*""")
_AFTER_TERMINAL = regex.compile(r"(?<=\p{Sentence_Terminal})")
# As after a quotation, a question in brackets, `etc.` and a dot that is only mentioned.
_GOES_ON = regex.compile(r"""\s*[,;]|(?<=[!?]["'“”’«»)]|\b(?:etc|usw)\.|\p{Lu}.{1,300} \.)\s+\p{Ll}""")
_AFTER_ORDINAL = regex.compile(r"(?<=(?<![\d.,:])(?:\d{1,3}|\d000|\d{1,2}\.\d{1,2}|\b[IVX]{1,5})\.)\s+(\w+)")
_AFTER_ABBREVIATION = regex.compile(
    rf"(?<=(?P<dotted>\b\p{{L}}\.\s?)?\b(?P<word>\p{{L}}{{1,8}})\.)\s+(?P<next>[\w{OBJECT_CHAR}]+)"
)
_NOUN_BEFORE_NUMBER = regex.compile(r"(?<=\b(\p{Lu}\p{Ll}{1,30}) \d{1,3}\.)")
_FIRST_LETTER = regex.compile(r"(?<=[.!?] {1,3})\p{Ll}")
# Where to cut what is too long, the best first.
_CUT_PATTERNS = [
    regex.compile(pattern)
    for pattern in (r"[.!?]\s|[。！？]", r"[;:]\s|[；：]", r",\s|[，、]", r"(?<!\d)\s", r"\s", r"\X")
]

_CLAUSE_ENDS = frozenset(",;:")
_ENCLOSING_PAIRS = frozenset(["()", "[]", "（）", '""', "„“", "“”", "«»", "»«", "**", "__"])
_QUOTE_MARKS = frozenset('"„“”«»')
_PART_OF_SENTENCE = frozenset("""%‰°.,;:!?¿¡'‘’‚()[]""") | _QUOTE_MARKS


def split_sentences(text: str, language: str, split: SplitMode, keeps_lines: bool) -> Iterator[Range]:
    """Yield the range of each sentence, without markers. `language` is a primary tag, such as `de`."""
    for start, end in _blocks(text, language, split, keeps_lines):
        ends = [] if split == "none" else list(_sentence_ends_within(text, start, end, language))
        for sentence in pairwise([start, *ends, end]):
            if trimmed := trim(text, *sentence):
                yield trimmed


def ends_sentence(text: str, position: int) -> bool:
    """Return whether a full stop or the like stands just before a position."""
    return bool(_AFTER_TERMINAL.match(text, position))


def cut_to_fit(text: str, whole: Range, fits: Callable[[Range], bool]) -> Iterator[Range]:
    """Yield the parts of a range, which is halved at its best cuts until each part fits. No protected span is cut."""
    if not (trimmed := trim(text, *whole)):
        return
    start, end = trimmed
    cut = None if end - start == 1 or fits(trimmed) else _best_cut(text, start, end)
    if cut is None:
        yield trimmed
    else:
        yield from cut_to_fit(text, (start, cut), fits)
        yield from cut_to_fit(text, (cut, end), fits)


def find_middle_clause(words: list[Word]) -> int | None:
    """Return where the clause begins that is nearest to the middle of a sentence, if it has more than one."""
    middle = (words[0].start + words[-1].end) / 2
    starts = [word.start for previous, word in pairwise(words) if previous.text in _CLAUSE_ENDS and word.space]
    return min(starts, key=lambda start: abs(start - middle), default=None)


def find_cut_between(words: list[Word], first: ProtectedSpan, second: ProtectedSpan) -> int:
    """Return where to cut a sentence to part two of its spans.

    That is after a clause if one ends between them, or else after the first span and what clings to it.
    """
    between = [word for word in words if first.end <= word.start <= second.start]
    after_clause = [word.start for previous, word in pairwise(between) if previous.text in _CLAUSE_ENDS and word.space]
    after_word = [word.start for word in between if word.space]
    return next(iter(after_clause + after_word), second.start)


def without_copied_edges(words: list[Word]) -> list[Word]:
    """Return the words without those at both ends that are no part of the sentence's grammar, and are copied.

    Those are emoji and ornaments, brackets or quotation marks around the whole, quotation marks whose partners are in
    other sentences, an ellipsis, and the arguments in `%s: cannot open` and `cannot open: %s`.
    """
    while words:
        if _is_enclosed(words):
            words = words[1:-1]
        elif leading := _leading_edge(words):
            words = words[leading:]
        elif trailing := _trailing_edge(words):
            words = words[:-trailing]
        else:
            break
    return words


def _blocks(text: str, language: str, split: SplitMode, keeps_lines: bool) -> Iterator[Range]:
    """Yield the ranges that no sentence crosses: lines and columns, or what lies between escaped line breaks."""
    if keeps_lines and split in {"auto", "lines_and_sentences"}:
        yield from split_lines(text, language, unwrap=split == "auto")
    else:
        for block in _BETWEEN_ESCAPED_BREAKS.finditer(text):
            yield skip_markers(text, *block.span()), block.end()


def _sentence_ends_within(text: str, start: int, end: int, language: str) -> Iterator[int]:
    """Yield where the sentences in a range end, but for the last. The splitter gets one window at a time."""
    for first, last in cut_to_fit(text, (start, end), lambda window: window[1] - window[0] <= _WINDOW):
        yield from (first + cut for cut in _sentence_ends(text[first:last], language))
        if last < end and ends_sentence(text, last):
            yield last


def _sentence_ends(text: str, language: str) -> list[int]:
    """Return where the sentences of a short text end, but for the last."""
    if _ONE_SENTENCE.fullmatch(text):
        return []
    # The splitter would leave a quotation whole however many sentences it has, and models translate only one well.
    # It is given a text of the same length, in which a protected span looks like a name.
    plain = _QUOTES.sub(" ", re.sub(r"\s", " ", text)).replace(OBJECT_CHAR, "\u2160")
    if plain.islower():  # in some languages the splitter looks for a capital
        plain = _FIRST_LETTER.sub(lambda letter: letter[0].upper()[0], plain)
    sentences = sentencex.get_sentence_boundaries(language, plain)
    ends = [len(plain[: sentence["end_index"]].rstrip()) for sentence in sentences[:-1]]
    ends = [end for end in ends if not (_is_ordinal(text, end, language) or _is_abbreviation(text, end, language))]
    tails = (_TAIL.match(text, end) for end in ends)
    return sorted({tail.end() for tail in tails if tail and not _GOES_ON.match(text, tail.end())})


def _is_abbreviation(text: str, end: int, language: str) -> bool:
    """Return whether the full stop before `end` belongs to an abbreviation within the sentence."""
    match = _AFTER_ABBREVIATION.match(text, end)
    if not match or (match["next"].istitle() and is_function_word(match["next"], language, opening=True)):
        return False
    is_dotted = bool(match["dotted"]) and len(match["word"]) == 1
    return is_abbreviation(match["word"], language) or (is_dotted and not match["next"][0].isupper())


def _is_ordinal(text: str, end: int, language: str) -> bool:
    """Return whether the full stop before `end` belongs to a number, by the word that follows it."""
    match = _AFTER_ORDINAL.match(text, end) if language in ORDINAL_WITH_DOT else None
    if not match:
        return False
    if language in CAPITALIZES_NOUNS:
        noun = _NOUN_BEFORE_NUMBER.match(text, end)  # as in `Seite 12.`
        if noun and not is_function_word(noun[1], language, opening=True):
            return bool(re.match(GERMAN_MONTH, match[1])) or match[1].islower()
        return not (match[1][0].isupper() and is_function_word(match[1], language, opening=True))
    return not match[1].istitle()


def _best_cut(text: str, start: int, end: int) -> int | None:
    """Return the cut of the best kind that is near the middle of a range, or None if it cannot be cut."""
    middle = (start + end) // 2
    for reach in (min((end - start) // 3 + 1, _WINDOW // 2), end - start):
        for pattern in _CUT_PATTERNS:
            matches = pattern.finditer(text, max(middle - reach, start), min(middle + reach + 1, end))
            cuts = [
                match.end()
                for match in matches
                if match.end() < end and text[match.end() - 1 : match.end() + 1] != 2 * OBJECT_CHAR
            ]
            if cuts:
                return min(cuts, key=lambda cut: abs(cut - middle))
    return None


def _leading_edge(words: list[Word]) -> int:
    """Return how many words at the start are to be copied."""
    first = words[0]
    if first.span is None and first.text[0].isalnum():
        return 0
    if (first.span and first.span.kind == "symbol") or (first.text in _QUOTE_MARKS and _lacks_partner(words)):
        return 1
    count = next((index for index, word in enumerate(words) if word.span is None and word.text[0].isalpha()), 0)
    if not count or not words[count].space:
        return 0
    edge = words[:count]
    is_label = edge[-1].text == ":"
    is_ornament = all(map(_is_ornament, edge))
    is_lone_tag = all(word.span and word.span.kind == "tag" for word in edge) and words[count].text[0].isupper()
    return count if is_label or is_ornament or is_lone_tag else 0


def _trailing_edge(words: list[Word]) -> int:
    """Return how many words at the end are to be copied."""
    last = words[-1]
    if last.span is None and last.text[0].isalpha():
        return 0
    if (last.span and last.span.kind == "symbol") or last.text == "…":
        return 1
    if last.text in _QUOTE_MARKS and _lacks_partner(words):
        return 1
    if [word.text for word in words[-3:]] == [".", ".", "."]:
        return 3
    count = next((index for index, word in enumerate(reversed(words)) if not word.span and word.text[0].isalpha()), 0)
    edge = words[len(words) - count :]
    for index, word in enumerate(edge[1:], 1):
        if edge[index - 1].text in {":", ".", "!", "?"} and word.space and any(later.span for later in edge[index:]):
            return count - index
    return count if edge and edge[0].space and all(map(_is_ornament, edge)) else 0


def _is_ornament(word: Word) -> bool:
    """Return whether a word is a sign that only decorates, such as a bullet, a dash or an arrow."""
    if not word.is_punctuation or word.text in _PART_OF_SENTENCE:
        return False
    return word.text in "*#/\\_^•·‹›" or unicodedata.category(word.text[0]) in {"So", "Sm", "Pd"}


def _lacks_partner(words: list[Word]) -> bool:
    """Return whether the words have just one quotation mark."""
    return sum(word.text in _QUOTE_MARKS for word in words) == 1


def _is_enclosed(words: list[Word]) -> bool:
    """Return whether one pair of brackets, quotation marks or stars surrounds all the words."""
    pair = words[0].text + words[-1].text
    return len(words) > 1 and pair in _ENCLOSING_PAIRS and not any(word.text in tuple(pair) for word in words[1:-1])
