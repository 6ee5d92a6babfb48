"""Searching for translations with a PyTorch network, under the network's own output mapping and masks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.inference.beam import beam_search
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.neighbours import Datastores, KeyEncoder, SteeredDecoding
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.sampling import sample
from tolmach.ml.inference.terms import TermConstraints
from tolmach.ml.nn.network import Decoding, TextNetwork, autoregressive


class ParallelNetwork(TextNetwork, ABC):
    """A network that does not write token by token, and so brings a search of its own."""

    @abstractmethod
    def search(
        self,
        sources: list[list[int]],
        max_lengths: Sequence[int],
        options: SearchOptions,
        banned_ids: Sequence[int],
        source_embeddings: Tensor | None = None,
    ) -> list[list[TokenHypothesis]]:
        """Return the n best hypotheses for each source, as the function `search` does."""


def search(
    network: TextNetwork,
    sources: list[list[int]],
    max_lengths: Sequence[int],
    options: SearchOptions,
    banned_ids: Sequence[int],
    source_embeddings: Tensor | None = None,
    guides: Sequence[Guide] = (),
    key_encoder: KeyEncoder | None = None,
    copied_ids: Sequence[int] = (),
) -> list[list[TokenHypothesis]]:
    """Return the n best hypotheses for each source, none longer than its maximum or with a banned id.

    An autoregressive network is searched with a beam, unless the options ask for sampling. `source_embeddings`, if
    given, are read in place of those of the sources' ids, as in an attack on embeddings. `guides`, if there is one for
    each source, steer an autoregressive network: their terms in a beam search, and their pairs, which need
    `key_encoder`, in any search. It may write `copied_ids` only for a source that has one of them.
    """
    if isinstance(network, ParallelNetwork):
        return network.search(sources, max_lengths, options, banned_ids, source_embeddings)
    source = SequenceBatch.of(sources, network.device)
    decoding = autoregressive(network).start_decoding(source, source_embeddings)
    banned_mask = network.output.banned_mask_in_decoding(source)
    if banned_mask is not None:
        decoding = _MaskedDecoding(decoding, banned_mask)
    if copied_ids:
        decoding = _CopyingDecoding(decoding, source, copied_ids)
    limits = torch.tensor(max_lengths, device=network.device)
    alpha = network.output.alpha
    if key_encoder and any(guide.pairs for guide in guides):
        datastores = Datastores([guide.pairs for guide in guides], key_encoder)
        decoding = SteeredDecoding(decoding, datastores, banned_ids, alpha)
        banned_ids, alpha = (), 1  # the steered decoding has applied both
    if options.is_sampling:
        return sample(decoding, sources, limits, options, banned_ids, alpha)
    has_terms = any(guide.terms or guide.forbidden for guide in guides)
    terms = TermConstraints(guides, options.beam_size) if has_terms else None
    return beam_search(decoding, limits, options, banned_ids, alpha, terms)


class _MaskedDecoding:
    """A `Decoding` in which each sentence has its own banned tokens."""

    def __init__(self, decoding: Decoding, banned_mask: Tensor) -> None:
        self._decoding = decoding
        self._banned_mask = banned_mask[:, None]  # [sentences, 1, vocabulary]

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._decoding.step(tokens)
        self.states = self._decoding.states
        return logits.masked_fill_(self._banned_mask, -torch.inf)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        self._decoding.select(sentences, parents)
        self._banned_mask = self._banned_mask[sentences]


class _CopyingDecoding:
    """A `Decoding` in which a few tokens are banned for each sentence whose source has none of them."""

    def __init__(self, decoding: Decoding, source: SequenceBatch, copied_ids: Sequence[int]) -> None:
        self._decoding = decoding
        self._ids = source.ids.new_tensor(copied_ids)
        self._is_banned = ~torch.isin(source.ids, self._ids).any(1)[:, None, None]  # [sentences, 1, 1]

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._decoding.step(tokens)
        self.states = self._decoding.states
        logits[:, :, self._ids] = logits[:, :, self._ids].masked_fill_(self._is_banned, -torch.inf)
        return logits

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        self._decoding.select(sentences, parents)
        self._is_banned = self._is_banned[sentences]
