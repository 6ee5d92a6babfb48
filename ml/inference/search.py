"""A search with a network, under its own mapping and masks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.flowseq.search import search_in_parallel
from tolmach.ml.inference.beam import Decoding, beam_search
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.sampling import sample
from tolmach.ml.nn.network import TextNetwork, autoregressive


def search(
    model: TextNetwork,
    sources: list[list[int]],
    bounds: Sequence[int],
    options: SearchOptions,
    banned: Sequence[int],
    source_embeddings: Tensor | None = None,
) -> list[list[TokenHypothesis]]:
    """In parallel if that is the model's way. Otherwise by beam search, unless the options ask for sampling."""
    if isinstance(model, FlowSeq):
        return search_in_parallel(model, sources, bounds, options, banned, source_embeddings)
    source = SequenceBatch.of(sources, device := next(model.parameters()).device)
    decoding = autoregressive(model).start_decoding(source, source_embeddings)
    limits = torch.tensor(bounds, device=device)
    if (barred := model.output.barred_in_decoding(source)) is not None:
        decoding = _Masked(decoding, barred)
    if options.samples:
        return sample(decoding, sources, limits, options, banned, model.output.alpha)
    return beam_search(decoding, limits, options, banned, model.output.alpha)


class _Masked:
    """A `Decoding` in which each sentence has its own tokens barred."""

    def __init__(self, decoding: Decoding, barred: Tensor) -> None:
        self._decoding, self._barred = decoding, barred[:, None]  # [sentences, 1, vocabulary]

    def step(self, tokens: Tensor) -> Tensor:
        return self._decoding.step(tokens).masked_fill_(self._barred, -torch.inf)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        self._decoding.select(sentences, parents)
        self._barred = self._barred[sentences]
