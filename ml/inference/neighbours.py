"""Nearest-neighbour translation (Khandelwal et al., 2021), with a datastore of its own for each sentence.

The model reads the sentence's near matches with their stored targets. Its state before each target token is a key, and
that token is the value. At each step of the search, the values of the keys nearest to the present state get a part of
the probability, and the nearer they are, the more. Nothing is built ahead of time, so a new entry counts at once.
"""

import threading
from collections.abc import Sequence

import torch
from cachetools import LRUCache
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS, PAD
from tolmach.ml.inference.guides import GuidingPair, TokenIds
from tolmach.ml.inference.translator import batch_by_length
from tolmach.ml.nn.mapping import log_probabilities
from tolmach.ml.nn.network import AutoregressiveNetwork, Decoding

# Chosen on development data, as docs/reference/translation.md describes. A distance is 1 minus a cosine.
NUM_NEIGHBOURS = 4
TEMPERATURE = 0.03
REACH = 0.6  # the distance at which a neighbour no longer counts
MAX_WEIGHT = 0.95  # of the neighbours together, so that the model can always write what they lack
DISSIMILARITY_COST = 0.0  # the distance that a pair adds to its keys if its source has nothing in common

CACHE_BYTES = 64 * 10**6
_BATCH_TOKENS = 2000  # of both sides

_PairIds = tuple[TokenIds, TokenIds]


class KeyCache:
    """Computes the keys of pairs, and keeps the latest. They depend on nothing but the network and the pair's ids."""

    def __init__(self, network: AutoregressiveNetwork) -> None:
        self._network = network
        self._keys = LRUCache[_PairIds, Tensor](CACHE_BYTES, getsizeof=lambda keys: keys.nbytes)
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        """The memory that the cached keys take."""
        return int(self._keys.currsize)

    def keys_of(self, pairs: Sequence[GuidingPair]) -> dict[_PairIds, Tensor]:
        """Return the decoder's states along each pair's target, [target, width], by the pair's source and target."""
        all_ids = list(dict.fromkeys((pair.source, pair.target) for pair in pairs))
        with self._lock:
            keys = {ids: self._keys[ids] for ids in all_ids if ids in self._keys}
        missing = [ids for ids in all_ids if ids not in keys]
        for positions in batch_by_length([source + target for source, target in missing], _BATCH_TOKENS):
            batch = [missing[position] for position in positions]
            computed = dict(zip(batch, self._run_network(batch), strict=True))
            keys |= computed
            with self._lock:
                self._keys.update(computed)
        return keys

    def _run_network(self, pairs: Sequence[_PairIds]) -> list[Tensor]:
        device = self._network.device
        source = SequenceBatch.of([source for source, _ in pairs], device)
        prefix = SequenceBatch.of([[BOS, *target[:-1]] for _, target in pairs], device)
        states = nn.functional.normalize(self._network(source, prefix).float(), dim=1)  # [target tokens, width]
        # Each is converted by itself, because a view would keep the whole batch alive.
        return [keys.half() for keys in states.split([len(target) for _, target in pairs])]


class Datastores:
    """The keys and values of each sentence of a batch, which mix their tokens into the model's distribution."""

    def __init__(self, pairs_by_sentence: Sequence[Sequence[GuidingPair]], cache: KeyCache) -> None:
        """At least one sentence must have a pair."""
        keys_by_pair = cache.keys_of([pair for pairs in pairs_by_sentence for pair in pairs])
        any_keys = next(iter(keys_by_pair.values()))
        keys = [
            torch.cat([any_keys[:0], *(keys_by_pair[pair.source, pair.target] for pair in pairs)])
            for pairs in pairs_by_sentence
        ]
        values = [torch.tensor([token for pair in pairs for token in pair.values]) for pairs in pairs_by_sentence]
        costs = [
            torch.tensor([DISSIMILARITY_COST * (1 - pair.similarity) for pair in pairs for _ in pair.target])
            for pairs in pairs_by_sentence
        ]
        self._keys = _padded(keys).float()  # [sentences, keys, width]
        self._values = _padded([tokens.long() for tokens in values]).to(any_keys.device)  # [sentences, keys]
        self._offsets = (1 + _padded(costs).to(any_keys.device)).masked_fill(self._values == PAD, 3)[:, None]

    def mix_into(self, log_probs: Tensor, states: Tensor) -> None:
        """Mix the neighbours' tokens into the log-probabilities, in place. They are then no longer normalised.

        The log-probabilities are [sentences, beams, vocabulary], and the states are [sentences, beams, width].
        """
        queries = nn.functional.normalize(states.float(), dim=2)
        distances = self._offsets - queries @ self._keys.mT  # [sentences, beams, keys]
        distances, nearest = distances.topk(min(NUM_NEIGHBOURS, distances.size(2)), largest=False)
        tokens = self._values[:, None].take_along_dim(nearest, dim=2)  # [sentences, beams, neighbours]
        shares = (-distances / TEMPERATURE).softmax(2)
        by_token = (tokens[..., None] == tokens[..., None, :]).float() @ shares[..., None]  # each its token's whole
        weight = MAX_WEIGHT * (1 - distances[:, :, :1] / REACH).clamp(0, 1)  # [sentences, beams, 1]
        # (1 - w) p + w q is in proportion to p + q w / (1 - w), which leaves all other tokens as they are.
        added = (by_token.squeeze(3) * weight / (1 - weight)).log()
        log_probs.scatter_(2, tokens, torch.logaddexp(log_probs.gather(2, tokens), added))

    def select(self, sentences: Tensor) -> None:
        """Keep only these sentences."""
        if len(sentences) < len(self._keys):
            self._keys, self._values = self._keys[sentences], self._values[sentences]
            self._offsets = self._offsets[sentences]


class SteeredDecoding:
    """A `Decoding` whose logits, under softmax, are a mixture of the model's distribution and its neighbours'."""

    def __init__(self, decoding: Decoding, datastores: Datastores, banned_ids: Sequence[int], alpha: float) -> None:
        """`alpha` is that of the model's own entmax."""
        self._decoding = decoding
        self._datastores = datastores
        self._alpha = alpha
        self._banned_ids = list(banned_ids)
        self._is_first_step = True

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._decoding.step(tokens)
        self.states = self._decoding.states
        # The search bans these too, but by then entmax might have left no other token any probability.
        logits[:, :, [*self._banned_ids, EOS] if self._is_first_step else self._banned_ids] = -torch.inf
        self._is_first_step = False
        log_probs = log_probabilities(logits, self._alpha)
        self._datastores.mix_into(log_probs, self.states)
        return log_probs

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        self._decoding.select(sentences, parents)
        self._datastores.select(sentences)


def _padded(rows: list[Tensor]) -> Tensor:
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)
