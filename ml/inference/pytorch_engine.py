"""The PyTorch engine. Unlike CTranslate2, it runs every family and search option, and a model that is in training."""

from collections.abc import Sequence

import torch

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.neighbours import KeyEncoder
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import SearchBatch, batch_by_length, search_batches
from tolmach.ml.nn.network import AutoregressiveNetwork, TextNetwork

BATCH_TOKENS = 4000  # source tokens times beams


class PyTorchEngine:
    """An `Engine` that searches with the network itself, which must be in evaluation mode whenever it does."""

    name = "pytorch"

    def __init__(self, model: TextNetwork, tokenizer: Tokenizer) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._key_encoder = KeyEncoder(model, tokenizer) if isinstance(model, AutoregressiveNetwork) else None

    def cache_bytes(self) -> int:
        """Return the memory of the keys that steered searches have cached. They hold only while the weights do."""
        return self._key_encoder.bytes if self._key_encoder else 0

    @torch.inference_mode()
    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> list[list[TokenHypothesis]]:
        n_best: dict[int, list[TokenHypothesis]] = {}  # by the source's position
        max_tokens = BATCH_TOKENS // options.rows_per_sentence
        copied_ids: Sequence[int] = ()
        if any(guides):  # each step costs so much that sources with and without placeholder tokens share a batch
            copied_ids = self._tokenizer.placeholder_ids
            banned_ids = [token for token in self._tokenizer.banned_ids if token not in copied_ids]
            batches = [SearchBatch(positions, banned_ids) for positions in batch_by_length(sources, max_tokens)]
        else:
            batches = list(search_batches(sources, max_tokens, self._tokenizer))
        for positions, banned_ids in batches:
            hypotheses = search(
                self._model,
                [sources[n] for n in positions],
                [max_lengths[n] for n in positions],
                options,
                banned_ids,
                guides=[guides[n] for n in positions] if guides else [],
                key_encoder=self._key_encoder,
                copied_ids=copied_ids,
            )
            n_best.update(zip(positions, hypotheses, strict=True))
        return [n_best[n] for n in range(len(sources))]
