"""What a model makes of given translations: how likely it finds them, and where it looks as it writes them."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from tolmach.ml.events import AttentionMap
from tolmach.ml.models.layout import Sentences
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.serving.translator import similar_lengths
from tolmach.ml.text.encoded import IdPair
from tolmach.ml.text.symbols import BOS
from tolmach.ml.text.tokenizer import Tokenizer

BATCH_TOKENS = 1000  # of both sides


class Inspector:
    """Each result comes with its pair's position, as soon as its batch is done, so a caller can stop between two."""

    def __init__(self, model: TranslationNetwork) -> None:
        self._model = model
        self._turn = threading.Lock()  # or memory would grow with the number of requests

    def attention(self, pairs: Sequence[IdPair]) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """[layers, target, source], the mean of each layer's heads before each token of the target is written."""
        for batch, source, prefix in self._batches(pairs):
            with self._turn, torch.inference_mode():
                weights = self._model.cross_attention(source, prefix).mean(dim=2).cpu().numpy()  # [layers, batch, ...]
            yield from ((n, weights[:, row, : len(pairs[n][1]), : len(pairs[n][0])]) for row, n in enumerate(batch))

    def attention_map(self, pair: IdPair, tokenizer: Tokenizer, decimals: int = 4) -> AttentionMap:
        ((_, weights),) = self.attention([pair])
        return AttentionMap(
            source_tokens=[tokenizer.pieces[token] for token in pair[0]],
            target_tokens=[tokenizer.target_pieces[token] for token in pair[1]],
            weights=weights.astype(float).round(decimals).tolist(),
        )

    def log_probabilities(self, pairs: Sequence[IdPair]) -> Iterator[tuple[int, float]]:
        """-inf for a target that a sparse mapping or a language's mask rules out."""
        for batch, source, prefix in self._batches(pairs):
            labels = torch.tensor([[token] for n in batch for token in pairs[n][1]], device=source.ids.device)
            with self._turn, torch.inference_mode():
                logits = self._model(source, prefix) @ self._model.projection().T  # [target tokens, vocabulary]
                log_probs = self._model.output.forced(logits, source, prefix).gather(1, labels)
            own = log_probs.split([len(pairs[n][1]) for n in batch])
            yield from ((n, tokens.sum().item()) for n, tokens in zip(batch, own, strict=True))

    def _batches(self, pairs: Sequence[IdPair]) -> Iterator[tuple[list[int], Sentences, Sentences]]:
        device = next(self._model.parameters()).device
        for batch in similar_lengths([source + target for source, target in pairs], BATCH_TOKENS):
            prefixes = [[BOS, *pairs[n][1][:-1]] for n in batch]
            yield batch, Sentences.of([pairs[n][0] for n in batch], device), Sentences.of(prefixes, device)
