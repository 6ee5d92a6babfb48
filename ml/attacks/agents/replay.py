"""The soft actor-critic's memory. It keeps ids and actions, and builds the states again when they are drawn."""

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
    """One episode, on the CPU. It ended with its last reward."""

    ids: Tensor  # [source]
    places: Tensor  # [steps that it could have lived]
    start: Tensor  # [source, width] the moves that it began with, or no rows
    actions: Tensor  # [steps, width]
    rewards: Tensor  # [steps]
    slopes: Tensor  # [steps, width] the way in which each action would have achieved more, or no rows


@dataclass(frozen=True)
class Transitions:
    states: States
    actions: Tensor  # [batch, width]
    rewards: Tensor  # [batch]
    goes_on: Tensor  # [batch] 0 where the episode ended, otherwise 1
    slopes: Tensor  # [batch, width] 0 where unknown

    def next_states(self) -> States:
        return self.states.moved(self.actions).advanced()


class ReplayBuffer:
    def __init__(self, capacity: int, space: ActionSpace) -> None:
        self._capacity, self._space = capacity, space
        self._memories: deque[StoredEpisode] = deque()
        self._steps = 0

    def add(self, memory: StoredEpisode) -> None:
        self._memories.append(memory)
        self._steps += len(memory.rewards)
        while self._steps > self._capacity and len(self._memories) > 1:
            self._steps -= len(self._memories.popleft().rewards)

    def sample(self, count: int, random: Random) -> Transitions:
        memories = random.choices(list(self._memories), [len(memory.rewards) for memory in self._memories], k=count)
        return self.rebuild([(memory, random.randrange(len(memory.rewards))) for memory in memories])

    def rebuild(self, drawn: list[tuple[StoredEpisode, int]]) -> Transitions:
        device, width = self._space.rows.device, self._space.rows.size(1)
        moves = pad_sequence([m.start if len(m.start) else torch.zeros(len(m.ids), width) for m, _ in drawn], True)
        for own, (memory, step) in zip(moves, drawn, strict=True):
            own[memory.places[:step]] += memory.actions[:step]
        ids, places = [memory.ids.tolist() for memory, _ in drawn], [memory.places.tolist() for memory, _ in drawn]
        return Transitions(
            States(self._space, ids, moves.to(device), places, [step for _, step in drawn]),
            torch.stack([memory.actions[step] for memory, step in drawn]).to(device),
            torch.stack([memory.rewards[step] for memory, step in drawn]).to(device),
            torch.tensor([float(step + 1 < len(memory.rewards)) for memory, step in drawn]).to(device),
            torch.stack([m.slopes[step] if len(m.slopes) else torch.zeros(width) for m, step in drawn]).to(device),
        )

    def state_dict(self) -> dict[str, Tensor]:
        """Each field of all memories in one tensor, with the lengths to cut it by."""
        tensors: dict[str, Tensor] = {}
        for name in (field.name for field in fields(StoredEpisode) if self._memories):
            parts = [getattr(memory, name) for memory in self._memories]
            tensors |= {name: torch.cat(parts), f"{name}.lengths": torch.tensor(list(map(len, parts)))}
        return tensors

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        names = [field.name for field in fields(StoredEpisode) if tensors]
        for parts in zip(*(tensors[name].split(tensors[f"{name}.lengths"].tolist()) for name in names), strict=True):
            self.add(StoredEpisode(*(part.clone() for part in parts)))
