"""The optimiser of one of an agent's networks."""

import math
from collections.abc import Callable, Mapping
from typing import Literal

import torch
from torch import Tensor, nn

from tolmach.ml.training.checkpoints.trainer_state import with_prefix, without_prefix
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.distributed.replicas import make_replica

STEPS_BEFORE_DECAY = 100


class NetworkOptimizer:
    """A network with its optimiser and its schedule. All processes take the same steps, on their mean gradient.

    After `STEPS_BEFORE_DECAY` steps the rate falls with the root of the step's number, unless it is constant.
    """

    def __init__(
        self,
        network: nn.Module,
        kind: Literal["adam", "adafactor"],
        learning_rate: float,
        process_group: ProcessGroup,
        constant_rate: bool = False,
    ) -> None:
        self.network = network
        self.steps = 0
        self._learning_rate = learning_rate
        self._constant_rate = constant_rate
        self._num_processes = process_group.size
        parameters = list(network.parameters())
        self._optimizer = torch.optim.Adam(parameters) if kind == "adam" else torch.optim.Adafactor(parameters)
        self._replica = make_replica(parameters, process_group)

    def step(self, compute_loss: Callable[[], Tensor]) -> None:
        """Take one step on a loss. The network is in training mode only while the loss is computed."""
        self.steps += 1
        self._optimizer.zero_grad()  # another network's loss may have left gradients here
        self.network.train()
        self._replica.backward(lambda: compute_loss() / self._num_processes, is_last=True)
        self.network.eval()
        decay = 1 if self._constant_rate else math.sqrt(min(1, STEPS_BEFORE_DECAY / self.steps))
        for group in self._optimizer.param_groups:
            group["lr"] = self._learning_rate * decay
        self._optimizer.step()

    def state_dict(self) -> dict[str, Tensor]:
        """Return the count of steps, the optimiser's state and the network's weights."""
        tensors = {"steps": torch.tensor(self.steps)}
        for index, state in self._optimizer.state_dict()["state"].items():
            tensors |= with_prefix(f"optimizer/{index}", state)
        return tensors | with_prefix("network", self.network.state_dict())

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """Go on from what `state_dict` has returned."""
        self.steps = int(tensors["steps"])
        self.network.load_state_dict(without_prefix("network", tensors))
        state: dict[int, dict[str, Tensor]] = {}
        for name, tensor in without_prefix("optimizer", tensors).items():
            index, key = name.split("/")
            state.setdefault(int(index), {})[key] = tensor.clone()  # the file is mapped, and will be pruned
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
