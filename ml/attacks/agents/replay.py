"""The soft actor-critic's replay buffer. It keeps ids and actions, and builds the states again when they are drawn."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, fields
from random import Random

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.attacks.agents.rephraser import ActionSpace, States


@dataclass(frozen=True)
class StoredEpisode:
    """One episode, on the CPU. It ended with its last reward. The fields' names are those of stored tensors."""

    ids: Tensor  # [source]
    places: Tensor  # [steps that it could have lived], the positions to visit
    start: Tensor  # [source, width], the offsets that it began with. No rows if it began with the clean sentence.
    actions: Tensor  # [steps, width]
    rewards: Tensor  # [steps]
    slopes: Tensor  # [steps, width], the direction in which each action would have achieved more. No rows if unknown.

    def offsets_before(self, step: int) -> Tensor:
        """Return the sum of all actions before a step, at their positions, [source, width]."""
        offsets = self.start.clone() if len(self.start) else torch.zeros(len(self.ids), self.actions.size(1))
        offsets[self.places[:step]] += self.actions[:step]
        return offsets

    def guidance_at(self, step: int) -> Tensor:
        """Return the direction in which a step's action would have achieved more, [width], or zeros if unknown."""
        return self.slopes[step] if len(self.slopes) else torch.zeros(self.actions.size(1))


@dataclass(frozen=True)
class Transitions:
    """A batch of single steps to learn from."""

    states: States
    actions: Tensor  # [batch, width]
    rewards: Tensor  # [batch]
    not_done: Tensor  # [batch], 0 where the episode ended, and otherwise 1
    guidance: Tensor  # [batch, width], from `StoredEpisode.guidance_at`

    def next_states(self) -> States:
        """Return the states that the actions led to."""
        return self.states.with_actions(self.actions).at_next_token()


class ReplayBuffer:
    """The latest episodes, up to `capacity` steps in all."""

    def __init__(self, capacity: int, space: ActionSpace) -> None:
        self._capacity = capacity
        self._space = space
        self._episodes: deque[StoredEpisode] = deque()
        self._num_steps = 0

    def add(self, episode: StoredEpisode) -> None:
        """Keep an episode, and forget the oldest ones that no longer fit."""
        self._episodes.append(episode)
        self._num_steps += len(episode.rewards)
        while self._num_steps > self._capacity and len(self._episodes) > 1:
            self._num_steps -= len(self._episodes.popleft().rewards)

    def sample(self, count: int, random: Random) -> Transitions:
        """Draw steps with replacement, each as likely as any other."""
        lengths = [len(episode.rewards) for episode in self._episodes]
        episodes = random.choices(list(self._episodes), lengths, k=count)
        return self.transitions([(episode, random.randrange(len(episode.rewards))) for episode in episodes])

    def transitions(self, steps: list[tuple[StoredEpisode, int]]) -> Transitions:
        """Build a batch, on the model's device, of steps that are each given as an episode and a number in it."""
        device = self._space.embeddings.device
        offsets = pad_sequence([episode.offsets_before(step) for episode, step in steps], batch_first=True)
        states = States(
            self._space,
            ids=[episode.ids.tolist() for episode, _ in steps],
            offsets=offsets.to(device),
            positions=[episode.places.tolist() for episode, _ in steps],
            steps=[step for _, step in steps],
        )
        return Transitions(
            states,
            actions=torch.stack([episode.actions[step] for episode, step in steps]).to(device),
            rewards=torch.stack([episode.rewards[step] for episode, step in steps]).to(device),
            not_done=torch.tensor([float(step + 1 < len(episode.rewards)) for episode, step in steps]).to(device),
            guidance=torch.stack([episode.guidance_at(step) for episode, step in steps]).to(device),
        )

    def state_dict(self) -> dict[str, Tensor]:
        """Return each field of all episodes as one tensor, with the lengths to cut it by."""
        if not self._episodes:
            return {}
        tensors = {}
        for field in fields(StoredEpisode):
            parts = [getattr(episode, field.name) for episode in self._episodes]
            tensors[field.name] = torch.cat(parts)
            tensors[f"{field.name}.lengths"] = torch.tensor([len(part) for part in parts])
        return tensors

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """Add the episodes that `state_dict` has returned."""
        if not tensors:
            return
        names = [field.name for field in fields(StoredEpisode)]
        columns = [tensors[name].split(tensors[f"{name}.lengths"].tolist()) for name in names]
        for parts in zip(*columns, strict=True):
            self.add(StoredEpisode(*(part.clone() for part in parts)))  # the file is mapped, and will be pruned
