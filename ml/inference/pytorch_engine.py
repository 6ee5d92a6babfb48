"""The PyTorch engine. Unlike CTranslate2, it runs every family and search option, and a model that is in training."""

from collections.abc import Sequence

import torch

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.neighbours import KeyEncoder
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import search_batches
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
        """Return the memory that it has kept from steered searches, which therefore need weights that do not change."""
        return self._key_encoder.bytes if self._key_encoder else 0

    @torch.inference_mode()
    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> list[list[TokenHypothesis]]:
        n_best: dict[int, list[TokenHypothesis]] = {}  # by the source's position
        for positions, banned_ids in search_batches(
            sources, BATCH_TOKENS // options.rows_per_sentence, self._tokenizer
        ):
            batch_sources = [sources[n] for n in positions]
            batch_lengths = [max_lengths[n] for n in positions]
            batch_guides = [guides[n] for n in positions] if guides else []
            hypotheses = search(
                self._model, batch_sources, batch_lengths, options, banned_ids, None, batch_guides, self._key_encoder
            )
            n_best.update(zip(positions, hypotheses, strict=True))
        return [n_best[n] for n in range(len(sources))]
