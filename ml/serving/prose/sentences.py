"""Where a text's sentences are. All that lies between them is white space, which is put back as it was."""

import re
from collections.abc import Callable, Iterator

import regex
import sentencex

from tolmach.ml.corpora.stored import primary_language
from tolmach.ml.serving.prose.placeholders import KEPT

Range = tuple[int, int]

_WINDOW = 2000  # characters; the splitter gets no more at once, and no sentence is longer
_LINE = re.compile(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_ONE_SENTENCE = re.compile(r"[\w ,-]*+.?")  # nothing in it could end an earlier one
_QUOTES = regex.compile(r"""["„“”«»‹›「」『』()\[\]（）]|(?<!\w)['‘‚]|['’](?!\w)""")
# What is still part of the sentence that has just ended.
_TAIL = regex.compile(r"""(?:["'“”’«»‹›\p{Pe}](?!\w)|\s»(?=\s))*""")
_GOES_ON = regex.compile(r"\s*[,;]|(?<=(?:^|\s)\.)\w")  # as after a quotation, and in `.NET`
# Where to cut what is too long, the best first.
_SEAMS = [regex.compile(seam) for seam in (r"[.!?]\s|[。！？]", r"[;:]\s|[；：]", r",\s|[，、]", r"\s", r"\X")]


def sentence_ranges(text: str, language: str, split: str) -> Iterator[Range]:
    lines = [line.span() for line in _LINE.finditer(text)] if split == "lines_and_sentences" else [(0, len(text))]
    for line in lines:
        for start, end in fitting(text, line, lambda own: own[1] - own[0] <= _WINDOW):
            cuts = [start + cut for cut in _cuts(text[start:end], language)] if split != "none" else []
            yield from filter(None, (trimmed(text, own) for own in zip([start, *cuts], [*cuts, end], strict=True)))


def fitting(text: str, whole: Range, fits: Callable[[Range], bool]) -> Iterator[Range]:
    """Halved at its best seams until each part fits."""
    if not (own := trimmed(text, whole)):
        return
    start, end = own
    if end - start == 1 or fits(own):
        yield own
        return
    middle, reach = (start + end) // 2, min((end - start) // 3 + 1, _WINDOW // 2)
    seams = (
        [m.end() for m in seam.finditer(text, middle - reach, middle + reach) if start < m.end() < end]
        for seam in _SEAMS
    )
    cut = min(next(filter(None, seams), [middle]), key=lambda place: abs(place - middle))
    yield from fitting(text, (start, cut), fits)
    yield from fitting(text, (cut, end), fits)


def trimmed(text: str, whole: Range) -> Range | None:
    start, end = whole
    part = text[start:end]
    return (end - len(part.lstrip()), start + len(part.rstrip())) if part.strip() else None


def _cuts(text: str, language: str) -> list[int]:
    if _ONE_SENTENCE.fullmatch(text):
        return []
    # The splitter would leave a quotation whole however many sentences it has, and models translate only one well.
    # It is given a text of the same length, in which a kept thing looks like a name.
    plain = _QUOTES.sub(" ", re.sub(r"\s", " ", text)).replace(KEPT, "\u2160")
    ends = [
        len(plain[: found["end_index"]].rstrip())
        for found in sentencex.get_sentence_boundaries(primary_language(language), plain)
    ]
    cuts = {tail.end() for end in ends[:-1] if (tail := _TAIL.match(text, end))}
    return sorted(cut for cut in cuts if not _GOES_ON.match(text, cut))
