"""The seam between an agent and the loop that trains it."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

from torch import Tensor, nn

from tolmach.ml.attacks.agents.environment import TrainingPair


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Tensor]: ...

    def load_state_dict(self, tensors: Mapping[str, Tensor], /) -> Any: ...


@dataclass(frozen=True)
class DiscriminatorScores:
    """How the discriminator does on one fresh batch. 0.5 is chance."""

    score: float  # the accuracy, or the contrast ratio
    accuracy: float
    edit_rate: float  # of the agent as it would be used
    edited_share: float  # of the sentences


class AgentTrainer(Protocol):
    @property
    def agent(self) -> nn.Module:
        """All that is needed to use it."""

    @property
    def parts(self) -> Mapping[str, Stateful]:
        """All that is needed to go on."""

    def learn(self, pairs: list[TrainingPair], trust: float, random: Random) -> dict[str, float]:
        """Play an episode on each pair, and learn. Returns points of its curves."""

    def train_discriminator(self, pairs: list[TrainingPair], random: Random) -> None: ...

    def test_discriminator(self, pairs: list[TrainingPair], random: Random) -> DiscriminatorScores: ...
