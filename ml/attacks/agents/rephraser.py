"""The agent that shifts each token's embedding, and its walk through sentences. What it makes is not text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.attacks.agents.encoders import Features, progress_at
from tolmach.ml.attacks.agents.environment import Rows
from tolmach.ml.attacks.agents.settings import SoftActorCritic
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.vocabulary import TokenizedSentence

_LOG_DEVIATIONS = -5, 2
_FIRST_LOG_DEVIATION = -1.0


@dataclass(frozen=True)
class ActionSpace:
    """A model's embeddings, as the agent may move in them. An action has every coordinate between -1 and 1."""

    rows: Tensor  # [vocabulary, width]
    reach: float  # of an action of 1, in one coordinate
    unit: float  # a typical coordinate, which differs a thousandfold between models

    @classmethod
    def of(cls, rows: Tensor, near: NearVocabulary, method: SoftActorCritic) -> "ActionSpace":
        unit = float(rows[list(near.neighbours)].square().mean().sqrt())
        return cls(rows.detach(), method.radius * near.radius / math.sqrt(rows.size(1)), unit)


@dataclass(frozen=True)
class States:
    space: ActionSpace
    ids: Sequence[Sequence[int]]
    moves: Tensor  # [states, length, width] the actions so far, at their positions
    places: Sequence[Sequence[int]]  # the positions that each visits
    steps: Sequence[int]  # which of them it is at

    def moved(self, actions: Tensor) -> "States":
        """At the same positions."""
        moves = self.moves.clone()
        moves[range(len(moves)), self._positions()] += actions
        return replace(self, moves=moves)

    def advanced(self) -> "States":
        """One that has ended stays at its last position."""
        return replace(self, steps=[min(s + 1, len(p) - 1) for s, p in zip(self.steps, self.places, strict=True)])

    def embeddings(self) -> Tensor:
        rows = pad_sequence([self.space.rows[list(ids)] for ids in self.ids], batch_first=True)
        return rows + self.space.reach * self.moves[:, : rows.size(1)]  # [states, length, width]

    def seen_by(self, features: Features) -> Tensor:
        vectors = self.embeddings() / self.space.unit
        around = torch.tensor(self._positions(), device=vectors.device)[:, None] + vectors.new_tensor([0, 1, 2]).long()
        window = nn.functional.pad(vectors, (0, 0, 1, 0)).take_along_dim(around[:, :, None], dim=1)
        edits = self.moves.square().mean(2).sum(1).tolist()
        progress = list(map(progress_at, self.steps, map(len, self.places), edits))
        found: Tensor = features(
            features.reader(vectors, list(map(len, self.ids))), window, vectors.new_tensor(progress)
        )
        return found

    def _positions(self) -> list[int]:
        return [places[step] for places, step in zip(self.places, self.steps, strict=True)]


class Actor(nn.Module):
    def __init__(self, method: SoftActorCritic, width: int) -> None:
        super().__init__()
        self.features = Features(width, method)
        self.mean, self.log_deviation = nn.Linear(method.width, width), nn.Linear(method.width, width)
        for head, start in ((self.mean, 0), (self.log_deviation, _FIRST_LOG_DEVIATION)):
            nn.init.normal_(head.weight, std=0.01)
            nn.init.constant_(head.bias, start)

    def forward(self, states: States) -> Tensor:
        """The action that it takes when it does not explore: [states, width]."""
        return torch.tanh(self.mean(states.seen_by(self.features)))

    def sample(self, states: States) -> tuple[Tensor, Tensor]:
        features = states.seen_by(self.features)
        return squashed_sample(self.mean(features), self.log_deviation(features).clamp(*_LOG_DEVIATIONS))


def squashed_sample(mean: Tensor, log_deviation: Tensor) -> tuple[Tensor, Tensor]:
    """Actions that have a gradient, and their log-densities: [states]."""
    noise = torch.randn_like(mean)
    drawn = mean + log_deviation.exp() * noise
    normal = -noise.square() / 2 - log_deviation - math.log(2 * math.pi) / 2
    log_slope = 2 * (math.log(2) - drawn - nn.functional.softplus(-2 * drawn))  # of tanh, finite where that is flat
    return drawn.tanh(), (normal - log_slope).sum(1)


class Critic(nn.Module):
    def __init__(self, method: SoftActorCritic, width: int) -> None:
        super().__init__()
        self.features = Features(width, method)
        self.head = nn.Sequential(nn.Linear(method.width + width, method.width), nn.GELU(), nn.Linear(method.width, 1))
        # Which way is best depends on the token, and one hidden layer is slow to learn such products.
        self.direction = nn.Linear(method.width, width)
        nn.init.normal_(self.direction.weight, std=0.01)

    def forward(self, states: States, actions: Tensor) -> Tensor:
        return self.of_features(states.seen_by(self.features), actions)

    def of_features(self, features: Tensor, actions: Tensor) -> Tensor:
        values: Tensor = self.head(torch.cat([features, actions], dim=1)).squeeze(1)
        return values + torch.mean(self.direction(features) * actions, dim=1)  # [states]


class Rephraser(nn.Module):
    def __init__(self, method: SoftActorCritic, width: int) -> None:
        super().__init__()
        self.method, self.actor, self.critic = method, Actor(method, width), Critic(method, width)


class EmbeddingRollout:
    """A `Walk`. With `gated`, it takes only those actions from which the critic expects a gain."""

    def __init__(
        self,
        rephraser: Rephraser,
        space: ActionSpace,
        sentences: Sequence[TokenizedSentence],
        explore: bool = False,
        gated: bool = True,
    ) -> None:
        self._rephraser, self._space, self._explore, self._gated = rephraser, space, explore, gated
        self._ids = [sentence.ids for sentence in sentences]
        self.places = [list(sentence.spans) for sentence in sentences]
        self.moves = space.rows.new_zeros(len(sentences), max(map(len, self._ids)), space.rows.size(1))
        self.actions: list[list[Tensor]] = [[] for _ in sentences]

    def states(self, rows: Rows, step: int = 0) -> States:
        ids, places = [self._ids[row] for row in rows], [self.places[row] for row in rows]
        return States(self._space, ids, self.moves[rows], places, [step] * len(rows))

    def shift(self, row: int) -> Tensor:
        return self._space.reach * self.moves[row, : len(self._ids[row])]  # [source, width]

    def edits(self, row: int) -> int:
        return int(self.moves[row].any(1).sum())

    @torch.no_grad()
    def act(self, rows: Rows, step: int) -> Rows:
        states, actor = self.states(rows, step), self._rephraser.actor
        actions = actor.sample(states)[0] if self._explore else actor(states)
        if self._gated:
            actions *= self._rephraser.critic(states, actions)[:, None] > 0
        self.moves[rows] = states.moved(actions).moves
        for row, action in zip(rows, actions, strict=True):
            self.actions[row].append(action)
        return rows
