"""A network with its optimiser. Every process of a team makes the same steps, on the team's mean gradient."""

import math
from collections.abc import Callable, Mapping
from typing import Literal

import torch
from torch import Tensor, nn

from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.distributed.replicas import make_replica

STEADY_STEPS = 100  # before the rate begins to fall


class NetworkOptimizer:
    def __init__(
        self,
        network: nn.Module,
        kind: Literal["adam", "adafactor"],
        rate: float,
        process_group: ProcessGroup,
        steady: bool = False,
    ) -> None:
        self.network, self.steps = network, 0
        self._rate, self._steady, self._team = rate, steady, process_group
        self._parameters = list(network.parameters())
        self._optimizer = (torch.optim.Adam if kind == "adam" else torch.optim.Adafactor)(self._parameters)
        self._replica = make_replica(self._parameters, process_group)

    def step(self, loss: Callable[[], Tensor]) -> None:
        """The network is in training mode for the loss alone."""
        self.steps += 1
        self._optimizer.zero_grad()  # another network's loss may have left gradients here
        self.network.train()
        self._replica.backward(lambda: loss() / self._team.size, is_last=True)
        self.network.eval()
        for group in self._optimizer.param_groups:
            group["lr"] = self._rate * (1 if self._steady else math.sqrt(min(1, STEADY_STEPS / self.steps)))
        self._optimizer.step()

    def state_dict(self) -> dict[str, Tensor]:
        state = self._optimizer.state_dict()["state"]
        moments = {f"optimizer/{n}/{key}": value for n, values in state.items() for key, value in values.items()}
        return {"steps": torch.tensor(self.steps)} | moments | nested("network", self.network.state_dict())

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        self.steps = int(tensors["steps"])
        self.network.load_state_dict(within("network", tensors))
        state: dict[int, dict[str, Tensor]] = {}
        for name, value in within("optimizer", tensors).items():
            number, key = name.split("/")
            state.setdefault(int(number), {})[key] = value.clone()  # the file is mapped, and will be pruned
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})


def nested(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def within(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}/"): t for name, t in tensors.items() if name.startswith(f"{prefix}/")}
