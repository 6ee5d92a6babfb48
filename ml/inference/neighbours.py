"""Nearest-neighbour translation (Khandelwal et al., 2021), with a datastore of its own for each sentence.

The model reads the sentence's near matches with their stored targets. Its state before each target token is a key, and
that token is the value. At each step of the search, the values of the keys nearest to the present state get a part of
the probability, and the nearer they are, the more. Nothing is built ahead of time, so a new entry counts at once.

Three things are added to the method:

- States are compared after their mean is taken away. In some models, such as T5, all states would be near otherwise.
- A key is further away if the model favoured its token there more than it does here. That is where the two sources
  differ, as `new` does from `old`, and the match must not be copied.
- All keys are further away if no pair is close to the sentence. A search that has once followed a pair finds itself
  ever nearer to it, and would write out a sentence that has nothing to do with its source.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor, nn

from tolmach.ml.data.tokenizers.special_ids import EOS, PAD
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.guides import GuidingPair, TokenIds
from tolmach.ml.inference.translator import batch_by_length
from tolmach.ml.nn.mapping import log_probabilities
from tolmach.ml.nn.network import AutoregressiveNetwork, Decoding

# Chosen on development data, as docs/reference/matching.md describes. A distance is 1 minus a cosine.
NUM_NEIGHBOURS = 4
TEMPERATURE = 0.03
REACH = 0.85  # the distance at which a neighbour no longer counts
LOGIT_COST = 0.05  # the distance that is added for each unit by which a token's logit is lower here than at its key
CLOSE_SIMILARITY = 0.6  # a sentence whose best pair is less similar has all its keys further away
DISSIMILARITY_COST = 0.8  # the distance that is added for each unit of similarity that such a pair lacks
MAX_WEIGHT = 0.95  # of the neighbours together, so that the model can always write what they lack

_CACHE_BYTES = 64 * 10**6
_BATCH_TOKENS = 2000  # of both sides
_PRIOR_KEYS = 16  # the network's own mean counts as so many keys in a datastore's, which may have very few
_OUT_OF_REACH = 10.0
_PROBE_LENGTH, _PROBE_TOKENS = 12, 768

_PairIds = tuple[TokenIds, TokenIds]


class PairKeys(NamedTuple):
    """What the model makes of one pair, at each token of its target."""

    keys: Tensor  # [target, width]
    logits: Tensor  # [target], of the token that follows


class KeyEncoder:
    """Turns a network's states into keys. It keeps those of the latest pairs, which depend on nothing but their ids."""

    def __init__(self, network: AutoregressiveNetwork, tokenizer: Tokenizer) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._cache = LRUCache[_PairIds, PairKeys](_CACHE_BYTES, getsizeof=lambda pair: pair.keys.nbytes)
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        """The memory that the cached keys take."""
        return int(self._cache.currsize)

    def as_keys(self, states: Tensor) -> Tensor:
        """Return the decoder's states, [..., width], without what all of this network's states have in common."""
        return states.float() - self._mean_state

    def encode(self, pairs: Sequence[GuidingPair]) -> dict[_PairIds, PairKeys]:
        """Return the keys of each pair, by its source and its target."""
        all_ids = list(dict.fromkeys((pair.source, pair.target) for pair in pairs))
        with self._lock:
            encoded = {ids: self._cache[ids] for ids in all_ids if ids in self._cache}
        missing = [ids for ids in all_ids if ids not in encoded]
        for positions in batch_by_length([source + target for source, target in missing], _BATCH_TOKENS):
            batch = [missing[position] for position in positions]
            new = dict(zip(batch, self._encode_batch(batch), strict=True))
            encoded |= new
            with self._lock:
                self._cache.update(new)
        return encoded

    def _encode_batch(self, pairs: Sequence[_PairIds]) -> list[PairKeys]:
        states = self._states(pairs)  # [target tokens, width]
        tokens = torch.tensor([token for _, target in pairs for token in target], device=states.device)
        logits = (states.float() * self._network.projection()[tokens]).sum(1)
        lengths = [len(target) for _, target in pairs]
        # Each is copied, because a view would keep the whole batch alive.
        return [
            PairKeys(keys.half(), pair_logits.clone())
            for keys, pair_logits in zip(self.as_keys(states).split(lengths), logits.split(lengths), strict=True)
        ]

    def _states(self, pairs: Sequence[_PairIds]) -> Tensor:
        source, prefix = self._network.source_and_prefix([(list(source), list(target)) for source, target in pairs])
        states: Tensor = self._network(source, prefix)
        return states

    @cached_property
    def _mean_state(self) -> Tensor:
        """The decoder's mean state over made-up pairs of its commonest tokens, which is the same in every process."""
        tokenizer, special_ids = self._tokenizer, self._tokenizer.special_ids
        size = min(len(tokenizer.pieces), len(self._network.projection()))
        tokens = [token for token in range(size) if token not in special_ids][:_PROBE_TOKENS]
        sentences = [(*tokens[start : start + _PROBE_LENGTH], EOS) for start in range(0, len(tokens), _PROBE_LENGTH)]
        return self._states([((*tokenizer.prefix, *ids), ids) for ids in sentences]).float().mean(0)


class Datastores:
    """The keys and values of each sentence of a batch."""

    def __init__(self, pairs_by_sentence: Sequence[Sequence[GuidingPair]], encoder: KeyEncoder) -> None:
        """At least one sentence must have a pair."""
        encoded = encoder.encode([pair for pairs in pairs_by_sentence for pair in pairs])
        no_keys, no_logits = (tensor[:0] for tensor in next(iter(encoded.values())))
        keys, logits, values = [], [], []
        for pairs in pairs_by_sentence:
            stored = [encoded[pair.source, pair.target] for pair in pairs]
            keys.append(torch.cat([no_keys, *(pair.keys for pair in stored)]))
            logits.append(torch.cat([no_logits, *(pair.logits for pair in stored)]))
            values.append(torch.tensor([token for pair in pairs for token in pair.values], dtype=torch.long))
        self.device = no_keys.device
        self._encoder = encoder
        padded_keys = _padded(keys).float()  # [sentences, keys, width]
        counts = torch.tensor([len(sentence_keys) + _PRIOR_KEYS for sentence_keys in keys], device=no_keys.device)
        self._means = padded_keys.sum(1, keepdim=True) / counts[:, None, None]  # [sentences, 1, width]
        self._keys = nn.functional.normalize(padded_keys.sub_(self._means), dim=2)
        similarities = torch.tensor(
            [max((pair.similarity for pair in pairs), default=0.0) for pairs in pairs_by_sentence]
        )
        costs = DISSIMILARITY_COST * (CLOSE_SIMILARITY - similarities).clamp(min=0)
        self._costs = costs.to(self.device)[:, None, None]  # [sentences, 1, 1]
        self._logits = _padded(logits)[:, None]  # [sentences, 1, keys]
        self._values = _padded(values).to(no_keys.device)[:, None]  # [sentences, 1, keys]; PAD where there is none

    def nearest(self, states: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the tokens and the distances of each beam's neighbours, [sentences, beams, neighbours].

        The states are [sentences, beams, width], and the logits are [sentences, beams, vocabulary].
        """
        values = self._values.expand(-1, states.size(1), -1)  # [sentences, beams, keys]
        queries = nn.functional.normalize(self._encoder.as_keys(states) - self._means, dim=2)
        distances = (1 + self._costs) - queries @ self._keys.mT
        distances += LOGIT_COST * (self._logits - logits.gather(2, values)).clamp(min=0)
        distances = distances.masked_fill_(values == PAD, _OUT_OF_REACH).clamp_(max=_OUT_OF_REACH)
        distances, nearest = distances.topk(min(NUM_NEIGHBOURS, distances.size(2)), largest=False)
        return values.gather(2, nearest), distances

    def select(self, sentences: Tensor) -> None:
        """Keep only these sentences."""
        if len(sentences) < len(self._keys):
            self._keys, self._logits = self._keys[sentences], self._logits[sentences]
            self._values, self._means = self._values[sentences], self._means[sentences]
            self._costs = self._costs[sentences]


class SteeredDecoding:
    """A `Decoding` whose logits, under softmax, are a mixture of the model's distribution and its neighbours'."""

    def __init__(self, decoding: Decoding, datastores: Datastores, banned_ids: Sequence[int], alpha: float) -> None:
        """`alpha` is that of the model's own entmax. No neighbour can propose one of `banned_ids`."""
        self._decoding = decoding
        self._datastores = datastores
        self._alpha = alpha
        self._banned_ids = torch.tensor(banned_ids, dtype=torch.long, device=datastores.device)
        self._is_first_step = True

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._decoding.step(tokens)
        self.states = self._decoding.states
        logits.index_fill_(2, self._banned_ids, -torch.inf)
        if self._is_first_step:  # the search bans it too, but by then entmax might have left no other token a chance
            logits[:, :, EOS] = -torch.inf
        self._is_first_step = False
        neighbours, distances = self._datastores.nearest(self.states, logits)
        return mix_in(log_probabilities(logits, self._alpha), neighbours, distances)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        self._decoding.select(sentences, parents)
        self._datastores.select(sentences)


def mix_in(log_probs: Tensor, neighbours: Tensor, distances: Tensor) -> Tensor:
    """Mix the neighbours' tokens into the log-probabilities, in place. The result is not normalised.

    The log-probabilities are [sentences, beams, vocabulary]. The other two are as `Datastores.nearest` gives them.
    """
    shares = (-distances / TEMPERATURE).softmax(2)
    is_same_token = neighbours[..., :, None] == neighbours[..., None, :]
    token_shares = (is_same_token * shares[..., None, :]).sum(3)  # [sentences, beams, neighbours]
    weight = MAX_WEIGHT * (1 - distances[:, :, :1] / REACH).clamp(0, 1)  # [sentences, beams, 1]
    # (1 - w) p + w q is in proportion to p + q w / (1 - w), which leaves all other tokens as they are.
    added = (token_shares * weight / (1 - weight)).log()
    return log_probs.scatter_(2, neighbours, torch.logaddexp(log_probs.gather(2, neighbours), added))


def _padded(rows: list[Tensor]) -> Tensor:
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)
