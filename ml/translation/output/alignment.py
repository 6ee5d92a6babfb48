"""Word alignment: which source words each word of a translation stands for, read from the model's attention."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis
from tolmach.ml.translation.words import Matrix

# For each pair, in any order: its index, and its cross-attention as [layers, target tokens, source tokens].
AttentionFunction = Callable[[Sequence[IdPair]], Iterable[tuple[int, Matrix]]]

_LOOKAHEAD = 12  # characters in which a token's text is looked for


def align_words(
    hypotheses: Sequence[CheckedHypothesis], attention: AttentionFunction, check_cancelled: Callable[[], None]
) -> None:
    """Give each word of the hypotheses its `alignment`."""
    if not hypotheses:  # asking for attention loads a network
        return
    pairs = [(hypothesis.source.ids, hypothesis.token_hypothesis.ids) for hypothesis in hypotheses]
    for index, weights in attention(pairs):
        check_cancelled()
        _align_hypothesis(hypotheses[index], weights)


def _align_hypothesis(hypothesis: CheckedHypothesis, attention: Matrix) -> None:
    """Align the words by the attention, [layers, target tokens, source tokens]. A span stands for itself alone."""
    source = hypothesis.source
    tokenizer = source.placeholders.tokenizer
    span_index = {word.span: index for index, word in enumerate(source.words) if word.span}
    spellings = [source.spellings[span_index[word.span]] if word.span else word.text for word in hypothesis.words]
    alignments = identity = np.eye(len(source.words), dtype=np.float32)
    if spellings != source.spellings:
        folded_source = [spelling.casefold() for spelling in source.spellings]
        same = [[spelling.casefold() == original for original in folded_source] for spelling in spellings]
        alignments = word_alignments(
            attention,
            token_word_matrix(source.ids, source.spellings, tokenizer.pieces, tokenizer.prefix_length),
            token_word_matrix(hypothesis.token_hypothesis.ids, spellings, tokenizer.target_pieces),
            np.array(same),
        )
    for word, alignment in zip(hypothesis.words, alignments, strict=True):
        word.alignment = identity[span_index[word.span]] if word.span else alignment


def token_word_matrix(ids: Sequence[int], words: Sequence[str], pieces: Sequence[str], skip: int = 0) -> Matrix:
    """Return a matrix, [tokens, words], with 1 where a token spells a part of a word.

    The first `skip` tokens and the end token spell none.
    """
    words = [word.replace(" ", "") for word in words]
    text = "".join(words)
    starts = [0, *accumulate(map(len, words))]
    membership = np.zeros((len(ids), len(words)), np.float32)
    cursor = 0
    for n, token in enumerate(ids[:-1] if ids[-1] == EOS else ids):
        if n < skip or not words:
            continue
        surface = pieces[token].replace("▁", "")
        start = text.find(surface, cursor, cursor + len(surface) + _LOOKAHEAD)
        if start >= 0:
            cursor = start + len(surface)
        else:  # a byte, an unknown token or a reserved one belongs to whatever comes next
            start = cursor
            if surface.startswith("<placeholder:"):  # which is spelt as one character
                cursor += 1
        first, last = (min(bisect_right(starts, offset), len(words)) - 1 for offset in (start, max(cursor - 1, start)))
        membership[n, first : last + 1] = 1
    return membership


def word_alignments(attention: Matrix, source: Matrix, target: Matrix, same: NDArray[np.bool_]) -> Matrix:
    """Return the share that each target word has in each source word, [target words, source words].

    Each row sums to 1. `attention` is [layers, target tokens, source tokens]. `source` and `target` are from
    `token_word_matrix`. `same` is True where two words are spelt alike.
    """
    weights: Matrix = target.T @ attention.mean(axis=0) @ source  # [target words, source words]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    weights += same + 1e-4
    # Of two source words that are alike, the one at a similar relative position is meant.
    target_positions, source_positions = ((np.arange(size) + 0.5) / size for size in weights.shape)
    weights *= np.exp(-abs(target_positions[:, None] - source_positions))
    # Attention rests on full stops and the like. Giving each source word the same weight in all takes that away.
    weights /= weights.sum(axis=0, keepdims=True)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def max_sum_run(gains: Matrix) -> tuple[int, int, float]:
    """Return the start, the end and the sum of the run of gains with the greatest sum. It is never empty."""
    sums = np.concatenate([[0], gains.cumsum()])
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    start = end - 1 - int(sums[:end][::-1].argmin())
    return start, end, float(sums[end] - sums[start])
