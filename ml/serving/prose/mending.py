"""Making a draft keep its promises: every kept thing once, and every term. Its words have their links by now."""

from itertools import pairwise

import numpy as np

from tolmach.ml.serving.prose.alignment import Matrix, best_run
from tolmach.ml.serving.prose.drafts import STRAY, Source
from tolmach.ml.serving.prose.glossary import Term, places_of
from tolmach.ml.serving.prose.words import Word, needs_space, words_of

_OPENERS, _CLOSERS = set("([„“‘«\"'¿¡-/"), set(".,;:!?)]“”’»\"'…-/")
_BELONGS = 0.5  # of a word's links, to be taken for a translation of the words in question


def mended(words: list[Word], source: Source) -> list[Word]:
    for stray, following in pairwise(words):
        if stray.kept == STRAY and following.text not in _CLOSERS:
            following.gap = following.gap or " "
    words = [word for word in words if word.kept != STRAY]
    fixed = {id(word) for word in words if word.kept is not None}  # which nothing may replace
    lacking = [term for term in source.terms if not _claim(term, words, fixed)]
    for term in lacking:
        _put(words, _worded(term.target), range(term.start, term.end), source, fixed)
    present = {word.kept for word in words}
    for n, word in enumerate(source.words):
        if word.kept is not None and word.kept not in present:
            _put(words, [Word("", word.text, kept=word.kept)], range(n, n + 1), source, fixed)
    return words


def spaced(words: list[Word], source: Source) -> list[Word]:
    """A kept thing touches a quote or a bracket as it did in the source, and touches no word that it did not."""
    place = {word.kept: n for n, word in enumerate(source.words) if word.kept is not None}
    for left, right in pairwise(words):
        if left.kept is None and right.kept is None:
            continue
        n = (
            place[right.kept] if right.kept is not None else place[left.kept or 0] + 1
        )  # the source's word after the seam
        theirs = source.words[n - 1 : n + 1] if 0 < n < len(source.words) else []
        if theirs and all(_alike(ours, own) for ours, own in zip((left, right), theirs, strict=True)):
            right.gap = theirs[1].gap and " "
        elif left.kept is None and left.text in _OPENERS and theirs and not theirs[1].gap:
            right.gap = ""
        elif not right.gap and not (left.text in _OPENERS if left.kept is None else right.text in _CLOSERS):
            right.gap = " " * needs_space(left.text, right.text)  # or `%` and `%s` would be something else together
    return words


def _alike(one: Word, other: Word) -> bool:
    if one.kept is not None or other.kept is not None:
        return one.kept == other.kept
    return one.text.casefold() == other.text.casefold() or {one.text, other.text} <= set("\"'„“”‘’«»")


def _worded(target: str) -> list[Word]:
    return words_of(target.strip())


def _share(words: list[Word], members: range) -> Matrix:
    return np.array(
        [0 if word.links is None else word.links[members.start : members.stop].sum() for word in words], np.float32
    )


def _claim(term: Term, words: list[Word], fixed: set[int]) -> bool:
    """Whether the model has written the term by itself, in a place that no other occurrence has taken."""
    free = [run for run in places_of(term.target, words) if not any(id(words[n]) in fixed for n in run)]
    if free:
        shares = _share(words, range(term.start, term.end))
        fixed.update(id(words[n]) for n in max(free, key=lambda run: shares[run.start : run.stop].sum()))
    return bool(free)


def _put(words: list[Word], new: list[Word], members: range, source: Source, fixed: set[int]) -> None:
    """In place of the words that stand for these of the source, or else between those for their neighbours."""
    gains = _share(words, members) - _BELONGS
    signs = {*"-'’", *(source.words[n].text for n in members)}  # other punctuation is no part of it
    spared = [id(word) in fixed or not (word.text[:1].isalnum() or word.text in signs) for word in words]
    gains[spared] = -len(words)
    start, end, gain = best_run(gains) if words else (0, 0, 0)
    if gain <= 0:
        start = end = _seam(words, members, len(source.words), fixed)
    links = np.zeros(len(source.words), np.float32)
    links[members.start : members.stop] = 1 / len(members)
    for word in new:
        word.links = links
    if start < end:
        new[0].gap = words[start].gap
    elif start:
        new[0].gap = " " * needs_space(words[start - 1].text, new[0].text)
    if start == end < len(words) and not words[end].gap and (not start or words[end].text[:1].isalnum()):
        words[end].gap = " " * (words[end].text[:1].isalnum() and needs_space(new[-1].text, words[end].text))
    if not start and source.words[0].text[:1].isupper() and new[0].text.islower():
        new[0].text = new[0].text[0].upper() + new[0].text[1:]
    words[start:end] = new
    fixed.update(map(id, new))


def _seam(words: list[Word], members: range, size: int, fixed: set[int]) -> int:
    """The place with most of the earlier source before it, and most of the later after it."""
    earlier, later = _share(words, range(members.start)), _share(words, range(members.stop, size))
    agreement = np.concatenate([[0], (earlier - later).cumsum()])  # [words + 1]
    for n in range(1, len(words)):  # never within a term
        if id(words[n - 1]) in fixed and id(words[n]) in fixed and words[n - 1].links is words[n].links:
            agreement[n] = -np.inf
    if words and members.stop < size and not words[-1].text[:1].isalnum() and words[-1].kept is None:
        agreement[-1] = -np.inf  # nor after the full stop
    return int(agreement.argmax())
