"""The engine that runs any model and any request, and a model that is still training."""

from collections.abc import Sequence

import torch

from tolmach.ml.models.layout import Sentences
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.search.beam import beam_search
from tolmach.ml.search.options import Candidate, SearchOptions
from tolmach.ml.serving.translator import similar_lengths

BATCH_TOKENS = 4000  # source tokens times beams


class PyTorchEngine:
    name = "pytorch"

    def __init__(self, model: TranslationNetwork, banned_ids: Sequence[int]) -> None:
        """The model must be in evaluation mode whenever `search` is called."""
        self._model = model
        self._banned_ids = banned_ids

    @torch.inference_mode()
    def search(self, sources: list[list[int]], bounds: list[int], options: SearchOptions) -> list[list[Candidate]]:
        device = next(self._model.parameters()).device
        found: dict[int, list[Candidate]] = {}
        for batch in similar_lengths(sources, BATCH_TOKENS // options.beam_size):
            decoding = self._model.start_decoding(Sentences.of([sources[n] for n in batch], device))
            batch_bounds = torch.tensor([bounds[n] for n in batch], device=device)
            found.update(zip(batch, beam_search(decoding, batch_bounds, options, self._banned_ids), strict=True))
        return [found[n] for n in range(len(sources))]
