"""What a model makes of given translations: how likely it finds them, and where it looks as it writes them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np
import torch
from numpy.typing import NDArray

from tolmach.ml.core.events import AttentionMap
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.inference.translator import batch_by_length
from tolmach.ml.nn.network import TextNetwork

BATCH_TOKENS = 1000  # of both sides


class Inspector:
    """Runs a network over given pairs, in batches of similar length.

    Each result is yielded with its pair's position as soon as its batch is done, so a caller can stop between two.
    """

    def __init__(self, network: TextNetwork, lock: AbstractContextManager[object] | None = None) -> None:
        """`lock` is held for each batch, so that memory does not grow with the number of requests."""
        self._network = network
        self._lock = lock or threading.Lock()

    def attention(self, pairs: Sequence[IdPair]) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Yield each pair's position and its attention, [layers, target, source], as the mean of a layer's heads."""
        for positions in _batches(pairs):
            with self._lock, torch.inference_mode():
                by_head = self._network.pair_attention([pairs[position] for position in positions])
                weights = by_head.mean(dim=2).cpu().numpy()  # [layers, batch, target, source]
            for row, position in enumerate(positions):
                source, target = pairs[position]
                yield position, weights[:, row, : len(target), : len(source)]

    def attention_map(self, pair: IdPair, tokenizer: Tokenizer, decimals: int = 4) -> AttentionMap:
        """Return one pair's attention with the text of its tokens, ready to be shown."""
        source, target = pair
        ((_, weights),) = self.attention([pair])
        return AttentionMap(
            source_tokens=[tokenizer.pieces[token] for token in source],
            target_tokens=[tokenizer.target_pieces[token] for token in target],
            weights=weights.astype(float).round(decimals).tolist(),
        )

    def log_probabilities(self, pairs: Sequence[IdPair]) -> Iterator[tuple[int, float]]:
        """Yield each pair's position and its target's log-probability, which entmax or a mask can make -inf."""
        for positions in _batches(pairs):
            with self._lock, torch.inference_mode():
                totals = self._network.pair_log_probabilities([pairs[position] for position in positions])
            yield from zip(positions, totals, strict=True)


def _batches(pairs: Sequence[IdPair]) -> list[list[int]]:
    return batch_by_length([source + target for source, target in pairs], BATCH_TOKENS)
