"""A lexical shortlist: the few tokens that a translation is likely to need, given those of its source."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.tokenizers.special_ids import EOS

COMMON = 100  # tokens that every translation may have
PER_TOKEN = 16
_SIGHTINGS = 200  # of each source token, which are enough to learn from
_MAX_LINKS = 20_000_000  # between the tokens of the sampled pairs; each takes some 40 bytes
_ROUNDS = 4

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Shortlist:
    """The common tokens are listed under EOS, which every source has."""

    pairs: Ids  # [pairs, (source token, target token)]

    @classmethod
    def learn(cls, corpus: EncodedCorpus, vocabulary_size: int) -> Self:
        """By IBM model 1 (Brown et al., 1993), with EOS as its empty word."""
        keys, slots, counts = _links(corpus, vocabulary_size)
        keys, link_pairs = np.unique(keys, return_inverse=True)
        sources, targets = np.divmod(keys, vocabulary_size)
        likelihoods = np.ones(len(keys))  # of the target token, given the source token
        for _ in range(_ROUNDS):
            shares = likelihoods[link_pairs]
            shares /= np.bincount(slots, shares)[slots]  # of each target token, among the tokens of its source
            sums = np.bincount(link_pairs, shares)
            likelihoods[:] = sums / np.bincount(sources, sums)[sources]
        common = np.argsort(-counts, kind="stable")[:COMMON]
        order = np.lexsort((-likelihoods, sources))
        order = order[~np.isin(targets[order], common)]
        ranks = np.arange(len(order)) - np.searchsorted(sources[order], sources[order])
        likeliest = order[ranks < PER_TOKEN]
        learned = np.stack([sources[likeliest], targets[likeliest]], axis=1)
        return cls(np.concatenate([learned, np.stack([np.full_like(common, EOS), common], axis=1)]))

    @classmethod
    def load(cls, path: Path, vocabulary_size: int) -> Self:
        pairs = load_file(path).get("pairs", np.empty(0))
        if pairs.dtype != np.int64 or pairs.shape[1:] != (2,) or ((pairs < 0) | (pairs >= vocabulary_size)).any():
            raise ValueError("its shortlist does not hold pairs of its tokens.")
        return cls(pairs)

    def save(self, path: Path) -> None:
        save_file({"pairs": np.ascontiguousarray(self.pairs)}, path)

    def __or__(self, other: Self) -> Self:
        return type(self)(np.unique(np.concatenate([self.pairs, other.pairs]), axis=0))

    def by_source(self, vocabulary_size: int) -> dict[int, set[int]]:
        """Any token may also be copied, as those of names, numbers and placeholders are."""
        found = defaultdict(set, {token: {token} for token in range(vocabulary_size)})
        for source, target in self.pairs.tolist():
            found[source].add(target)
        return found


def _links(corpus: EncodedCorpus, vocabulary_size: int) -> tuple[Ids, Ids, Ids]:
    """Of a sample that favours rare tokens: each link's two tokens as one number, and the number of the place in a
    target that it leads to; and how often each token is in a target.
    """
    seen, keys, targets, widths, total = np.zeros(vocabulary_size, np.int64), [], [], [], 0
    for n in np.random.default_rng(0).permutation(len(corpus)):
        source, target = map(np.array, corpus[n])
        if seen[source].min() >= _SIGHTINGS:
            continue
        seen[source] += 1
        keys.append((source * vocabulary_size + target[:, None]).ravel())  # [target, source], flat
        targets.append(target)
        widths.append(np.full(len(target), len(source)))
        if (total := total + len(keys[-1])) >= _MAX_LINKS:
            break
    places = np.concatenate(targets)
    slots = np.repeat(np.arange(len(places)), np.concatenate(widths))
    return np.concatenate(keys), slots, np.bincount(places, minlength=vocabulary_size)
