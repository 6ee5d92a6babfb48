"""The rephraser: an agent that shifts the embedding of each token of a source. What it makes is not text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.attacks.agents.encoders import WINDOW_SIZE, StateEncoder, progress_features
from tolmach.ml.attacks.agents.environment import Rows
from tolmach.ml.attacks.agents.settings import SoftActorCritic
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.vocabulary import TokenizedSentence

_LOG_DEVIATION_RANGE = -5, 2
_INITIAL_LOG_DEVIATION = -1.0


@dataclass(frozen=True)
class ActionSpace:
    """A model's embeddings, and how far an action moves one. An action has every coordinate between -1 and 1."""

    embeddings: Tensor  # [vocabulary, width]
    action_scale: float  # the shift, in one coordinate, of an action of 1
    embedding_scale: float  # the size of a typical coordinate, which differs a thousandfold between models

    @classmethod
    def build(cls, embeddings: Tensor, near_vocabulary: NearVocabulary, method: SoftActorCritic) -> "ActionSpace":
        """Scale the actions so that the longest shift is `method.radius` times the near vocabulary's radius."""
        embedding_scale = float(embeddings[list(near_vocabulary.neighbours)].square().mean().sqrt())
        action_scale = method.radius * near_vocabulary.radius / math.sqrt(embeddings.size(1))
        return cls(embeddings.detach(), action_scale, embedding_scale)


@dataclass(frozen=True)
class States:
    """A batch of the rephraser's states. Each is a sentence, the actions taken in it, and the token that is next."""

    space: ActionSpace
    ids: Sequence[Sequence[int]]
    offsets: Tensor  # [states, length, width], the sum of the actions so far at each position
    positions: Sequence[Sequence[int]]  # that the agent visits in each sentence
    steps: Sequence[int]  # at which of its positions each state is

    def with_actions(self, actions: Tensor) -> "States":
        """Return the states with the actions, [states, width], applied to their current tokens. They stay at those."""
        offsets = self.offsets.clone()
        offsets[range(len(offsets)), self._current_positions()] += actions
        return replace(self, offsets=offsets)

    def at_next_token(self) -> "States":
        """Return the states one step on. One that is at its last token stays there."""
        steps = [min(step + 1, len(positions) - 1) for step, positions in zip(self.steps, self.positions, strict=True)]
        return replace(self, steps=steps)

    def embeddings(self) -> Tensor:
        """Return the sentences' shifted embeddings, [states, length, width]."""
        clean = pad_sequence([self.space.embeddings[list(ids)] for ids in self.ids], batch_first=True)
        return clean + self.space.action_scale * self.offsets[:, : clean.size(1)]

    def encode(self, encoder: StateEncoder) -> Tensor:
        """Return an actor's or a critic's features of the states, [states, encoder width]."""
        vectors = self.embeddings() / self.space.embedding_scale  # [states, length, width]
        positions = torch.tensor(self._current_positions(), device=vectors.device)
        # With a row of zeros before the first token, each window begins at its token's position.
        window_indices = positions[:, None] + torch.arange(WINDOW_SIZE, device=vectors.device)
        window = nn.functional.pad(vectors, (0, 0, 1, 0)).take_along_dim(window_indices[:, :, None], dim=1)
        edits = self.offsets.square().mean(2).sum(1).tolist()  # the longest possible shift counts as one edit
        progress = list(map(progress_features, self.steps, map(len, self.positions), edits))
        context = encoder.reader(vectors, [len(ids) for ids in self.ids])
        features: Tensor = encoder(context, window, vectors.new_tensor(progress))
        return features

    def _current_positions(self) -> list[int]:
        return [positions[step] for positions, step in zip(self.positions, self.steps, strict=True)]


class Actor(nn.Module):
    """The policy: a normal distribution over shifts, squashed by tanh."""

    def __init__(self, method: SoftActorCritic, model_width: int) -> None:
        super().__init__()
        self.features = StateEncoder(model_width, method)
        self.mean = nn.Linear(method.width, model_width)
        self.log_deviation = nn.Linear(method.width, model_width)
        for head, initial_bias in ((self.mean, 0), (self.log_deviation, _INITIAL_LOG_DEVIATION)):
            nn.init.normal_(head.weight, std=0.01)
            nn.init.constant_(head.bias, initial_bias)

    def forward(self, states: States) -> Tensor:
        """Return the actions that it takes when it does not explore, [states, width]."""
        return torch.tanh(self.mean(states.encode(self.features)))

    def sample(self, states: States) -> tuple[Tensor, Tensor]:
        """Draw an action for each state. Return the actions, [states, width], and their log-densities, [states]."""
        features = states.encode(self.features)
        return squashed_sample(self.mean(features), self.log_deviation(features).clamp(*_LOG_DEVIATION_RANGE))


def squashed_sample(mean: Tensor, log_deviation: Tensor) -> tuple[Tensor, Tensor]:
    """Draw tanh of a normal variable for each row, with a gradient. Return the draws and their log-densities."""
    noise = torch.randn_like(mean)
    unsquashed = mean + log_deviation.exp() * noise
    normal_log_density = -noise.square() / 2 - log_deviation - math.log(2 * math.pi) / 2
    # The log of tanh's derivative, in a form that stays finite where tanh is flat.
    log_derivative = 2 * (math.log(2) - unsquashed - nn.functional.softplus(-2 * unsquashed))
    return unsquashed.tanh(), (normal_log_density - log_derivative).sum(1)


class Critic(nn.Module):
    """The action-value function."""

    def __init__(self, method: SoftActorCritic, model_width: int) -> None:
        super().__init__()
        self.features = StateEncoder(model_width, method)
        self.head = nn.Sequential(
            nn.Linear(method.width + model_width, method.width), nn.GELU(), nn.Linear(method.width, 1)
        )
        # Which way is best depends on the token, and one hidden layer is slow to learn such products.
        self.direction = nn.Linear(method.width, model_width)
        nn.init.normal_(self.direction.weight, std=0.01)

    def forward(self, states: States, actions: Tensor) -> Tensor:
        """Return the value of taking each action in its state, [states]."""
        return self.values_from_features(states.encode(self.features), actions)

    def values_from_features(self, features: Tensor, actions: Tensor) -> Tensor:
        """Return the actions' values, [states], for states that `features` has encoded already."""
        values: Tensor = self.head(torch.cat([features, actions], dim=1)).squeeze(1)
        return values + torch.mean(self.direction(features) * actions, dim=1)


class Rephraser(nn.Module):
    """The actor, and the critic that decides which of its actions are worth taking."""

    def __init__(self, method: SoftActorCritic, model_width: int) -> None:
        super().__init__()
        self.method = method
        self.actor = Actor(method, model_width)
        self.critic = Critic(method, model_width)


class EmbeddingRollout:
    """The rephraser's `Rollout`.

    With `explore`, it draws its actions. With `gated`, it takes only those to which the critic gives a positive value.
    """

    def __init__(
        self,
        rephraser: Rephraser,
        space: ActionSpace,
        sentences: Sequence[TokenizedSentence],
        explore: bool = False,
        gated: bool = True,
    ) -> None:
        self._rephraser = rephraser
        self._space = space
        self._explore = explore
        self._gated = gated
        self._ids = [sentence.ids for sentence in sentences]
        self.positions = [list(sentence.spans) for sentence in sentences]
        max_length = max(map(len, self._ids))
        width = space.embeddings.size(1)
        self.offsets = space.embeddings.new_zeros(len(sentences), max_length, width)  # as in `States`
        self.actions: list[list[Tensor]] = [[] for _ in sentences]  # each [width]

    def states(self, rows: Rows, step: int = 0) -> States:
        """Return the agent's states for the sentences with these indices, with all embedding shifts made so far.

        Each state is at the `step`-th of the token positions that the agent visits in its sentence.
        """
        ids = [self._ids[row] for row in rows]
        positions = [self.positions[row] for row in rows]
        return States(self._space, ids, self.offsets[rows], positions, [step] * len(rows))

    def shift(self, row: int) -> Tensor:
        """Return what has been added to a sentence's embeddings, [source, width]."""
        return self._space.action_scale * self.offsets[row, : len(self._ids[row])]

    def count_edits(self, row: int) -> int:
        """Count the tokens of a sentence that have been shifted at all."""
        return int(self.offsets[row].any(1).sum())

    @torch.no_grad()
    def act(self, rows: Rows, step: int) -> Rows:
        states = self.states(rows, step)
        actor = self._rephraser.actor
        actions = actor.sample(states)[0] if self._explore else actor(states)  # [rows, width]
        if self._gated:
            is_worthwhile = self._rephraser.critic(states, actions) > 0
            actions *= is_worthwhile[:, None]
        self.offsets[rows] = states.with_actions(actions).offsets
        for row, action in zip(rows, actions, strict=True):
            self.actions[row].append(action)
        return rows
