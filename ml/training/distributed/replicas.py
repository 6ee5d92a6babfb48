"""Gradients summed over a team's copies of a model, by DistributedDataParallel."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch._C._distributed_c10d import GradBucket
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel

from tolmach.ml.training.distributed.process_group import ProcessGroup

_PATIENCE = timedelta(minutes=30)


class Replica:
    """The only copy, which has nobody to tell."""

    def backward(self, loss: Callable[[], Tensor], last: bool) -> None:
        """Add the loss's gradient to the parameters'. After the `last` of an update, they hold the team's sum."""
        loss().backward()

    def abstain(self) -> None:
        """In place of the last `backward`, or after any that has failed."""

    def add_up(self, values: Tensor) -> Tensor:
        """The team's sum, left on the device."""
        return values

    def follow_leader(self, values: Tensor) -> None:
        """Overwrite what every process has computed alike, but what another machine might round differently."""

    def take_leaders_weights(self) -> None:
        """After they have been set by other means than a step."""


class SharedReplica(Replica):
    def __init__(self, parameters: list[nn.Parameter], process_group: ProcessGroup) -> None:
        """Every copy takes the leader's weights."""
        self._parameters, self._one_machine = parameters, process_group.size == process_group.local_size
        self._group = dist.new_group(backend="nccl" if parameters[0].is_cuda else "gloo", timeout=_PATIENCE)
        self._parallel = DistributedDataParallel(
            _AnyLoss(parameters),
            process_group=self._group,
            gradient_as_bucket_view=True,
            # This also keeps DDP from rearranging its buckets after the first update. That would change the
            # order of the sums, and a resumed run would differ from an unbroken one.
            find_unused_parameters=True,
        )
        self._parallel.register_comm_hook(None, self._send)
        self._sent: list[Future[Tensor]] = []  # this update's buckets
        self._all_sent = False

    def backward(self, loss: Callable[[], Tensor], last: bool) -> None:
        with nullcontext() if last else self._parallel.no_sync():
            self._parallel(loss).backward()
        self._sent, self._all_sent = [], False

    def abstain(self) -> None:
        # The others are waiting for our buckets. A pass that needs no memory sends those that are still due.
        self._parallel.reducer._reset_state()
        if self._all_sent:
            torch.futures.wait_all(self._sent)
            self._sent, self._all_sent = [], False
        else:
            self.backward(lambda: torch.stack([parameter.sum() for parameter in self._parameters]).sum() * 0, True)

    def add_up(self, values: Tensor) -> Tensor:
        dist.all_reduce(values, group=self._group)
        return values

    def follow_leader(self, values: Tensor) -> None:
        if not self._one_machine:
            dist.broadcast(values, 0, group=self._group)

    def take_leaders_weights(self) -> None:
        for parameter in self._parameters:
            dist.broadcast(parameter.detach(), 0, group=self._group)

    def _send(self, _state: None, bucket: GradBucket) -> Future[Tensor]:
        """A sum where DDP would take the mean, and each bucket once, even if the pass is tried again."""
        if bucket.index() == len(self._sent):
            work = dist.all_reduce(bucket.buffer(), group=self._group, async_op=True)
            self._sent.append(work.get_future().then(lambda done: done.value()[0]))
            self._all_sent = bucket.is_last()
        return self._sent[bucket.index()]


class _AnyLoss(nn.Module):
    """DDP must see each forward pass, and an objective may use its model in any way. So this runs the objective."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(parameters)

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


def replica_of(parameters: list[nn.Parameter], process_group: ProcessGroup) -> Replica:
    return SharedReplica(parameters, process_group) if process_group.size > 1 else Replica()
