"""Which source words each word of a translation stands for, read from the model's attention."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.text.symbols import EOS

Matrix = NDArray[np.float32]

_LOOKAHEAD = 12  # characters in which a token's text is looked for


def token_words(ids: Sequence[int], words: Sequence[str], pieces: Sequence[str], skip: int = 0) -> Matrix:
    """[tokens, words], 1 where a token spells a part of a word. The first `skip` tokens and the end spell none."""
    text, starts = "".join(words), [0, *accumulate(map(len, words))]
    member, cursor = np.zeros((len(ids), len(words)), np.float32), 0
    for n, token in enumerate(ids[: len(ids) - (ids[-1] == EOS)]):
        if n < skip or not words:
            continue
        surface = pieces[token].replace("▁", "")
        found = text.find(surface, cursor, cursor + len(surface) + _LOOKAHEAD)
        # A byte, an unknown token or a reserved one belongs to whatever comes next.
        start, cursor = (
            (found, found + len(surface)) if found >= 0 else (cursor, cursor + surface.startswith("<placeholder:"))
        )
        first, last = (min(bisect_right(starts, place), len(words)) - 1 for place in (start, max(cursor - 1, start)))
        member[n, first : last + 1] = 1
    return member


def word_links(attention: Matrix, source: Matrix, target: Matrix, same: NDArray[np.bool_]) -> Matrix:
    """[target words, source words], each row summing to 1.

    `attention` is [layers, target tokens, source tokens]; `source` and `target` are from `token_words`; `same` is True
    where two words are spelt alike.
    """
    links: Matrix = target.T @ attention.mean(axis=0) @ source
    links /= np.maximum(links.sum(axis=1, keepdims=True), 1e-9)
    links += same + 1e-4
    # Of two source words that are alike, the one at a like place is meant.
    ours, theirs = ((np.arange(size) + 0.5) / size for size in links.shape)
    links *= np.exp(-abs(ours[:, None] - theirs))
    # Attention rests on full stops and the like. Giving each source word the same weight in all takes that away.
    links /= links.sum(axis=0, keepdims=True)
    links /= links.sum(axis=1, keepdims=True)
    return links


def best_run(gains: Matrix) -> tuple[int, int, float]:
    """The start, end and sum of the run with the greatest sum, which is never empty."""
    sums = np.concatenate([[0], gains.cumsum()])
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    start = end - 1 - int(sums[:end][::-1].argmin())
    return start, end, float(sums[end] - sums[start])
