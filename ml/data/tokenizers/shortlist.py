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
PER_TOKEN = 16  # the likeliest translations of each source token
_MAX_OCCURRENCES = 200  # of each source token, which are enough to learn from
_MAX_LINKS = 20_000_000  # between the tokens of the sampled pairs; each takes some 40 bytes
_EM_ITERATIONS = 4

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Shortlist:
    """The target tokens that each source token allows. The common ones are listed under EOS, which every source has."""

    pairs: Ids  # [pairs, (source token, target token)]

    @classmethod
    def learn(cls, corpus: EncodedCorpus, vocabulary_size: int) -> Self:
        """Learn each token's likeliest translations by IBM model 1 (Brown et al., 1993), with EOS as its empty word."""
        link_keys, link_positions, target_counts = _sample_links(corpus, vocabulary_size)
        pair_keys, link_pairs = np.unique(link_keys, return_inverse=True)  # [token pairs], [links]
        del link_keys  # which is large
        sources, targets = np.divmod(pair_keys, vocabulary_size)
        likelihoods = np.ones(len(pair_keys))  # of the target token, given the source token
        for _ in range(_EM_ITERATIONS):
            posteriors = likelihoods[link_pairs]  # [links]
            posteriors /= np.bincount(link_positions, posteriors)[link_positions]  # among the tokens of the source
            expected_counts = np.bincount(link_pairs, posteriors)  # [token pairs]
            likelihoods[:] = expected_counts / np.bincount(sources, expected_counts)[sources]
        common = np.argsort(-target_counts, kind="stable")[:COMMON]
        order = np.lexsort((-likelihoods, sources))  # by source token, and then the likeliest first
        order = order[~np.isin(targets[order], common)]
        ranks = np.arange(len(order)) - np.searchsorted(sources[order], sources[order])
        likeliest = order[ranks < PER_TOKEN]
        learned_pairs = np.stack([sources[likeliest], targets[likeliest]], axis=1)
        common_pairs = np.stack([np.full_like(common, EOS), common], axis=1)
        return cls(np.concatenate([learned_pairs, common_pairs]))

    @classmethod
    def load(cls, path: Path, vocabulary_size: int) -> Self:
        """Read what `save` has written. Raise `ValueError` unless it holds pairs of this vocabulary's tokens."""
        pairs = load_file(path).get("pairs", np.empty(0))
        if pairs.dtype != np.int64 or pairs.shape[1:] != (2,) or ((pairs < 0) | (pairs >= vocabulary_size)).any():
            raise ValueError("its shortlist does not hold pairs of its tokens.")
        return cls(pairs)

    def save(self, path: Path) -> None:
        """Write the shortlist as a safetensors file."""
        save_file({"pairs": np.ascontiguousarray(self.pairs)}, path)

    def __or__(self, other: Self) -> Self:
        return type(self)(np.unique(np.concatenate([self.pairs, other.pairs]), axis=0))

    def by_source(self, vocabulary_size: int) -> dict[int, set[int]]:
        """Return the target tokens that each source token allows. Any may also be copied, as those of names are."""
        allowed = defaultdict(set, {token: {token} for token in range(vocabulary_size)})
        for source, target in self.pairs.tolist():
            allowed[source].add(target)
        return allowed


def _sample_links(corpus: EncodedCorpus, vocabulary_size: int) -> tuple[Ids, Ids, Ids]:
    """Link every source token with every target token, in a sample of the pairs that favours rare tokens.

    Returns each link's two tokens as one number, [links]; the position of its target token among all the sample's,
    [links]; and how often each token is in a sampled target, [vocabulary].
    """
    occurrences = np.zeros(vocabulary_size, np.int64)
    link_keys = []
    targets = []
    links_per_position = []
    num_links = 0
    for index in np.random.default_rng(0).permutation(len(corpus)):
        source, target = map(np.array, corpus[index])
        if occurrences[source].min() >= _MAX_OCCURRENCES:
            continue
        occurrences[source] += 1
        link_keys.append((source * vocabulary_size + target[:, None]).ravel())  # [target * source]
        targets.append(target)
        links_per_position.append(np.full(len(target), len(source)))
        num_links += len(source) * len(target)
        if num_links >= _MAX_LINKS:
            break
    target_tokens = np.concatenate(targets)
    link_positions = np.repeat(np.arange(len(target_tokens)), np.concatenate(links_per_position))
    return np.concatenate(link_keys), link_positions, np.bincount(target_tokens, minlength=vocabulary_size)
