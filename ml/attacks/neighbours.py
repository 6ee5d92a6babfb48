"""The near vocabulary: what may stand in for each token (Zou et al., 2020). Neighbours are not synonyms."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.settings import Candidates
from tolmach.ml.attacks.vocabulary import SubwordVocabulary, misspell

NEAREST = 12  # rows, the token's own among them
TYPO = -1  # the candidate that stands for an unknown token


@dataclass(frozen=True)
class NearVocabulary:
    pieces: SubwordVocabulary
    neighbours: dict[int, list[int]]  # by cosine, the nearest first
    within_radius: dict[int, list[int]]  # those of them that are closer than `radius`
    radius: float  # the mean distance from a token to its nearest rows

    @classmethod
    @torch.no_grad()
    def of(cls, rows: Tensor, pieces: SubwordVocabulary, seen: Collection[int], chunk: int = 1024) -> "NearVocabulary":
        """Among the tokens `seen` in sources, because a joint vocabulary is half of another language."""
        neighbours, distances = {}, {}
        for starts_word in (True, False):
            tokens = sorted(t for t in seen if pieces.stems[t] and pieces.starts_word[t] == starts_word)
            for token, places, lengths in zip(tokens, *_nearest(rows[tokens].float(), chunk), strict=True):
                neighbours[token], distances[token] = [tokens[place] for place in places], lengths
        count = sum(1 + len(lengths) for lengths in distances.values())  # its distance to itself counts too
        radius = math.fsum(length for lengths in distances.values() for length in lengths) / max(count, 1)
        within = {
            token: [other for other, length in zip(others, distances[token], strict=True) if length < radius]
            for token, others in neighbours.items()
        }
        return cls(pieces, neighbours, within, radius)

    def candidates(self, token: int, kinds: Candidates) -> list[int]:
        """The nearest first. Empty only without typos."""
        if not self.pieces.stems[token]:
            return [token]
        real = (self.neighbours if kinds.neighbours == "all" else self.within_radius).get(token, [])
        return [*real, TYPO] if kinds.typos == "always" or (kinds.typos == "fallback" and not real) else real

    def spelling(self, token: int, candidate: int, random: Random) -> str:
        return misspell(token, self.pieces, random) if candidate == TYPO else self.pieces.stems[candidate]


def _nearest(rows: Tensor, chunk: int) -> tuple[list[list[int]], list[list[float]]]:
    """For each row, the places of its nearest others, and how far away they are."""
    directions = nn.functional.normalize(rows, dim=1)  # [tokens, width]
    places, distances = [], []
    for start in range(0, len(rows), chunk):
        cosines = directions[start : start + chunk] @ directions.T  # [chunk, tokens]
        cosines.diagonal(start).fill_(-math.inf)  # by its place and not by its rank, because rows can be equal
        nearest = cosines.topk(min(NEAREST, len(rows)) - 1).indices  # [chunk, neighbours]
        places += nearest.tolist()
        distances += (rows[nearest] - rows[start : start + chunk, None]).norm(dim=2).tolist()
    return places, distances
