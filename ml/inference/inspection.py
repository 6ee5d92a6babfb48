"""What a model makes of given translations: how likely it finds them, and where it looks as it writes them."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tolmach.ml.core.events import AttentionMap
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.flowseq.search import log_likelihoods
from tolmach.ml.inference.sampling import random_stream
from tolmach.ml.inference.translator import batch_by_length
from tolmach.ml.nn.network import TextNetwork, TranslationNetwork, autoregressive

BATCH_TOKENS = 1000  # of both sides
_SAMPLES = 8  # from the posterior of a model whose probabilities can only be estimated

N = TypeVar("N", bound=TextNetwork)


class Inspector(ABC, Generic[N]):
    """Each result comes with its pair's position, as soon as its batch is done, so a caller can stop between two."""

    def __init__(self, model: N, turn: AbstractContextManager[object] | None = None) -> None:
        self._model = model
        self._turn = turn or threading.Lock()  # or memory would grow with the number of requests

    def attention(self, pairs: Sequence[IdPair]) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """[layers, target, source], the mean of each layer's heads before each token of the target is written."""
        for batch, source in self._batches(pairs):
            with self._turn, torch.inference_mode():
                weights = self._weights(source, [pairs[n] for n in batch]).mean(dim=2).cpu().numpy()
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
        for batch, source in self._batches(pairs):
            with self._turn, torch.inference_mode():
                totals = self._totals(source, [pairs[n] for n in batch])
            yield from zip(batch, totals, strict=True)

    @abstractmethod
    def _weights(self, source: SequenceBatch, pairs: list[IdPair]) -> Tensor:
        """[layers, batch, heads, target, source]."""

    @abstractmethod
    def _totals(self, source: SequenceBatch, pairs: list[IdPair]) -> list[float]: ...

    def _batches(self, pairs: Sequence[IdPair]) -> Iterator[tuple[list[int], SequenceBatch]]:
        device = next(self._model.parameters()).device
        for batch in batch_by_length([source + target for source, target in pairs], BATCH_TOKENS):
            yield batch, SequenceBatch.of([pairs[n][0] for n in batch], device)


class _TokenByToken(Inspector[TranslationNetwork]):
    def _weights(self, source: SequenceBatch, pairs: list[IdPair]) -> Tensor:
        return self._model.cross_attention(source, self._prefix(source, pairs))

    def _totals(self, source: SequenceBatch, pairs: list[IdPair]) -> list[float]:
        prefix = self._prefix(source, pairs)
        labels = torch.tensor([[token] for _, target in pairs for token in target], device=source.ids.device)
        logits = self._model(source, prefix) @ self._model.projection().T  # [target tokens, vocabulary]
        log_probs = self._model.output.forced(logits, source, prefix).gather(1, labels)
        return [own.sum().item() for own in log_probs.split([len(target) for _, target in pairs])]

    def _prefix(self, source: SequenceBatch, pairs: list[IdPair]) -> SequenceBatch:
        return SequenceBatch.of([[BOS, *target[:-1]] for _, target in pairs], source.ids.device)


class _InParallel(Inspector[FlowSeq]):
    def _weights(self, source: SequenceBatch, pairs: list[IdPair]) -> Tensor:
        targets = SequenceBatch.of([target for _, target in pairs], source.ids.device).ids
        canvas, tokens = self._model.lay_out(source, targets)
        weights = self._model.attention(tokens, canvas)
        # A target that fills its canvas has no place for EOS, which then looks where its last token does.
        rows = torch.arange(targets.size(1), device=targets.device).minimum(canvas.real.sum(1, keepdim=True) - 1)
        return weights.take_along_dim(rows[None, :, None, :, None], dim=3)

    def _totals(self, source: SequenceBatch, pairs: list[IdPair]) -> list[float]:
        streams = [random_stream(own, seed=0) for own, _ in pairs]
        return log_likelihoods(self._model, self._model.read(source), [own for _, own in pairs], streams, _SAMPLES)


def inspector_of(model: TextNetwork, turn: AbstractContextManager[object] | None = None) -> Inspector[Any]:
    """Return the inspector for the model's family. `turn` is the lock that it holds for each batch."""
    return _InParallel(model, turn) if isinstance(model, FlowSeq) else _TokenByToken(autoregressive(model), turn)
