"""The engine that runs any model and any request, and a model that is still training."""

import torch

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import search_batches
from tolmach.ml.nn.network import TextNetwork

BATCH_TOKENS = 4000  # source tokens times beams


class PyTorchEngine:
    name = "pytorch"

    def __init__(self, model: TextNetwork, tokenizer: Tokenizer) -> None:
        """The model must be in evaluation mode whenever `search` is called."""
        self._model = model
        self._tokenizer = tokenizer

    @torch.inference_mode()
    def search(
        self, sources: list[list[int]], bounds: list[int], options: SearchOptions
    ) -> list[list[TokenHypothesis]]:
        found: dict[int, list[TokenHypothesis]] = {}
        for batch, banned in search_batches(sources, BATCH_TOKENS // options.passes, self._tokenizer):
            own = search(self._model, [sources[n] for n in batch], [bounds[n] for n in batch], options, banned)
            found.update(zip(batch, own, strict=True))
        return [found[n] for n in range(len(sources))]
