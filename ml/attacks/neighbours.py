"""The near vocabulary (Zou et al., 2020): the tokens that may replace each token, by their embeddings.

Neighbours are close in the model's embedding space. They need not be synonyms.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.settings import Candidates
from tolmach.ml.attacks.vocabulary import EditableVocabulary

NUM_NEAREST = 12  # embeddings that count as near a token, with its own
TYPO = -1  # the candidate that stands for an unknown token, which is written as a typo


@dataclass(frozen=True)
class NearVocabulary:
    """Each source token's nearest neighbours. A token that starts a word has only neighbours that do so too."""

    subwords: EditableVocabulary
    neighbours: dict[int, list[int]]  # by cosine similarity, the nearest first
    within_radius: dict[int, list[int]]  # the neighbours that are closer than `radius`
    radius: float  # the mean Euclidean distance from a token to its `NUM_NEAREST` nearest embeddings

    @classmethod
    @torch.no_grad()
    def build(
        cls, embeddings: Tensor, subwords: EditableVocabulary, source_tokens: Collection[int], chunk_size: int = 1024
    ) -> "NearVocabulary":
        """Find the neighbours in a model's source embeddings, [vocabulary, width].

        Only `source_tokens` take part, because half of a joint vocabulary belongs to the other language.
        """
        editable = sorted(token for token in source_tokens if subwords.spellings[token])
        neighbours, distances = {}, {}
        for starts_word in (True, False):
            tokens = [token for token in editable if subwords.starts_word[token] == starts_word]
            nearest_rows, nearest_distances = _nearest_rows(embeddings[tokens].float(), chunk_size)
            for token, rows, row_distances in zip(tokens, nearest_rows, nearest_distances, strict=True):
                neighbours[token] = [tokens[row] for row in rows]
                distances[token] = row_distances
        all_distances = [distance for row_distances in distances.values() for distance in row_distances]
        count = len(all_distances) + len(distances)  # each token's distance of 0 to itself counts too
        radius = math.fsum(all_distances) / max(count, 1)
        within_radius = {}
        for token, nearest in neighbours.items():
            with_distances = zip(nearest, distances[token], strict=True)
            within_radius[token] = [neighbour for neighbour, distance in with_distances if distance < radius]
        return cls(subwords, neighbours, within_radius, radius)

    def candidates(self, token: int, settings: Candidates) -> list[int]:
        """Return what may replace a token: its neighbours, the nearest first, and perhaps `TYPO`.

        A token that is not editable has only itself. The list can be empty only if typos are turned off.
        """
        if not self.subwords.spellings[token]:
            return [token]
        neighbours = (self.neighbours if settings.neighbours == "all" else self.within_radius).get(token, [])
        allows_typo = settings.typos == "always" or (settings.typos == "fallback" and not neighbours)
        return [*neighbours, TYPO] if allows_typo else neighbours

    def spell(self, token: int, candidate: int, random: Random) -> str:
        """Return the text that takes a token's place when one of its candidates is chosen."""
        return self.subwords.misspell(token, random) if candidate == TYPO else self.subwords.spellings[candidate]


def _nearest_rows(embeddings: Tensor, chunk_size: int) -> tuple[list[list[int]], list[list[float]]]:
    """Return, for each row, the indices of its nearest other rows by cosine, and their Euclidean distances."""
    directions = nn.functional.normalize(embeddings, dim=1)  # [tokens, width]
    indices, distances = [], []
    for start in range(0, len(embeddings), chunk_size):
        chunk = slice(start, start + chunk_size)
        cosines = directions[chunk] @ directions.T  # [chunk, tokens]
        # A row is left out of its own list by its index, and not as the nearest, because rows can be equal.
        cosines.diagonal(start).fill_(-math.inf)
        nearest = cosines.topk(min(NUM_NEAREST, len(embeddings)) - 1).indices  # [chunk, neighbours]
        indices += nearest.tolist()
        distances += (embeddings[nearest] - embeddings[chunk, None]).norm(dim=2).tolist()
    return indices, distances
