"""One process's copy of a model, and the summing of gradients over all copies."""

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

_TIMEOUT = timedelta(minutes=30)


class Replica:
    """This process's copy of some parameters. The base class is for a single process, which has nothing to send."""

    def backward(self, compute_loss: Callable[[], Tensor], is_last: bool) -> None:
        """Compute a loss and add its gradient to the parameters'. After an update's last, they hold all copies' sum."""
        compute_loss().backward()

    def skip_backward(self) -> None:
        """Take part in the update's sum without a last `backward`, because there is no batch or a pass has failed."""

    def all_reduce(self, values: Tensor) -> Tensor:
        """Return the sum of a tensor over all processes, which stays on the device."""
        return values

    def broadcast_across_machines(self, values: Tensor) -> None:
        """Overwrite a tensor with the main process's, if the job spans machines, which might round differently."""

    def broadcast_weights(self) -> None:
        """Overwrite the parameters with the main process's, after they have been set by other means than a step."""


class DistributedReplica(Replica):
    """One of several copies, kept alike by `DistributedDataParallel`. It starts with the main process's weights."""

    def __init__(self, parameters: list[nn.Parameter], process_group: ProcessGroup) -> None:
        self._parameters = parameters
        self._spans_machines = process_group.size != process_group.local_size
        self._group = dist.new_group(backend="nccl" if parameters[0].is_cuda else "gloo", timeout=_TIMEOUT)
        self._ddp = DistributedDataParallel(
            _LossModule(parameters),
            process_group=self._group,
            gradient_as_bucket_view=True,
            # This also keeps DDP from rearranging its buckets after the first update. That would change the
            # order of the sums, and a resumed run would differ from an unbroken one.
            find_unused_parameters=True,
        )
        self._ddp.register_comm_hook(None, self._send_bucket)
        self._sent_buckets: list[Future[Tensor]] = []  # in this update
        self._has_sent_all = False

    def backward(self, compute_loss: Callable[[], Tensor], is_last: bool) -> None:
        with nullcontext() if is_last else self._ddp.no_sync():
            self._ddp(compute_loss).backward()
        self._forget_buckets()

    def skip_backward(self) -> None:
        # The others are waiting for our buckets. A pass that needs no memory sends those that are still due.
        self._ddp.reducer._reset_state()
        if self._has_sent_all:
            torch.futures.wait_all(self._sent_buckets)
            self._forget_buckets()
        else:
            self.backward(self._zero_loss, is_last=True)

    def all_reduce(self, values: Tensor) -> Tensor:
        dist.all_reduce(values, group=self._group)
        return values

    def broadcast_across_machines(self, values: Tensor) -> None:
        if self._spans_machines:
            dist.broadcast(values, 0, group=self._group)

    def broadcast_weights(self) -> None:
        for parameter in self._parameters:
            dist.broadcast(parameter.detach(), 0, group=self._group)

    def _send_bucket(self, _state: None, bucket: GradBucket) -> Future[Tensor]:
        """Sum a bucket of gradients, where DDP would take the mean. Each goes once, even if the pass is tried again."""
        if bucket.index() == len(self._sent_buckets):
            work = dist.all_reduce(bucket.buffer(), group=self._group, async_op=True)
            self._sent_buckets.append(work.get_future().then(lambda done: done.value()[0]))
            self._has_sent_all = bucket.is_last()
        return self._sent_buckets[bucket.index()]

    def _forget_buckets(self) -> None:
        self._sent_buckets = []
        self._has_sent_all = False

    def _zero_loss(self) -> Tensor:
        """Return a loss that gives every parameter a gradient of 0."""
        return torch.stack([parameter.sum() for parameter in self._parameters]).sum() * 0


class _LossModule(nn.Module):
    """A module whose forward pass is any function. DDP must see each pass, and an objective may use a model freely."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(parameters)

    def forward(self, compute_loss: Callable[[], Tensor]) -> Tensor:
        return compute_loss()


def make_replica(parameters: list[nn.Parameter], process_group: ProcessGroup) -> Replica:
    """Return the kind of replica that the number of processes calls for. Every process must call this."""
    return DistributedReplica(parameters, process_group) if process_group.size > 1 else Replica()
