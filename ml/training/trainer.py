"""One step of gradient descent, for any model and objective, on any number of processes.

An update sums the loss over all micro-batches of all processes, and divides the gradient once, by the count of the
whole. So one large batch, accumulation and several processes all make the same step.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Generic, Literal

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.nn.network import Network
from tolmach.ml.training.devices import is_out_of_memory
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.distributed.replicas import make_replica
from tolmach.ml.training.objectives.objective import BatchT, Loss, Objective
from tolmach.ml.training.optimization.loss_scale import LossScale
from tolmach.ml.training.optimization.moving_average import Interpolation, MovingAverage
from tolmach.ml.training.optimization.optimizers import make_optimizer
from tolmach.ml.training.optimization.settings import state_copies
from tolmach.ml.training.settings import RunSettings

# Why an update made no step. An overflow is fp16's routine way of finding its loss scale.
SkipReason = Literal["out_of_memory", "not_finite", "overflow"]

_HALF_PRECISIONS = {"bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class UpdateStatistics:
    """The figures of one update, over all processes. Checkpoints store them under these names."""

    count: int  # as in `Loss`: for translation, target tokens
    sums: dict[str, float]  # each of the objective's terms, summed over the update
    gradient_norm: float  # before clipping
    learning_rate: float


class Trainer(Generic[BatchT]):
    """A model with its objective, its optimiser, its loss scale and the average of its weights.

    `interpolation` is the share that the model's initial weights keep in all that is validated and served.
    """

    def __init__(
        self,
        model: Network,
        objective: Objective[BatchT],
        settings: RunSettings,
        process_group: ProcessGroup,
        interpolation: float = 0,
    ) -> None:
        self.model = model
        self.objective = objective
        self.settings = settings
        self.process_group = process_group
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.device = self.parameters[0].device
        self._replica = make_replica(self.parameters, process_group)
        self.optimizer = make_optimizer(model, settings, self._replica)
        self._interpolation = Interpolation(model, interpolation) if interpolation else None
        self.average = MovingAverage(self.parameters, settings.moving_average, self._interpolation)
        self.loss_scale = LossScale.for_precision(settings.precision)

    def start_update(self, update: int) -> None:
        """Tell the objective which update comes next, from 1. If a new stage begins, optimiser and average restart."""
        torch.manual_seed(self.settings.seed)
        if self.objective.enter_stage(update):
            self._replica.broadcast_weights()
            self.optimizer = make_optimizer(self.model, self.settings, self._replica)
            self.average = MovingAverage(self.parameters, self.settings.moving_average, self._interpolation)
        self.objective.on_update_start(update)

    def update(
        self, batches: Sequence[BatchT], seeds: Sequence[int], learning_rate: float
    ) -> UpdateStatistics | SkipReason:
        """Make one step on this process's micro-batches, each of which has a seed for its dropout.

        Return the update's statistics, or the reason why it was skipped, which leaves weights and optimiser as they
        were. Every process gets the same answer.
        """
        statistics = self.accumulate_gradients(batches, seeds).tolist()  # the one time that the host waits for a GPU
        norm, num_out_of_memory, count, examples, *term_sums = statistics
        if reason := self._reason_to_skip(num_out_of_memory, term_sums, norm):
            self.optimizer.zero_grad()
            return reason
        divisor = self.settings.loss_divisor(count, examples) * self.loss_scale.value
        gradient_norm = norm / divisor
        self._step(divisor, gradient_norm, learning_rate)
        self.loss_scale.record_finite_update()
        sums = dict(zip(self.objective.term_names, term_sums, strict=True))
        return UpdateStatistics(round(count), sums, gradient_norm, learning_rate)

    def accumulate_gradients(self, batches: Sequence[BatchT], seeds: Sequence[int]) -> Tensor:
        """Run the forward and backward passes, and leave the sum of all processes' gradients in the parameters.

        Return one vector, still on the device: the gradient's norm, the number of processes that ran out of memory,
        and then the sums of the losses' counts, of their examples and of each of the objective's terms.
        """
        self.model.train()
        losses: list[Loss] = []
        out_of_memory = False
        try:
            for number, (batch, seed) in enumerate(zip(batches, seeds, strict=True), 1):
                torch.manual_seed(seed)
                self._replica.backward(partial(self._forward, batch, losses), is_last=number == len(batches))
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            out_of_memory = True
        if out_of_memory:  # handled out here, where the exception no longer keeps the activations alive
            losses.clear()
            self.optimizer.zero_grad()
        if out_of_memory or not batches:
            self._replica.skip_backward()
        return self._replica.all_reduce(self._local_statistics(losses, out_of_memory))

    def has_memory_for(self, batch: BatchT) -> bool:
        """Return whether this process has the memory for an update on the batch. It changes nothing."""
        self.model.train()
        try:
            # Hold as much memory during the pass as the optimiser's state and the like will take later.
            future_tensors = self.parameters * self._weight_copies_to_come()
            _reserved = [torch.empty_like(tensor) for tensor in future_tensors]
            # The gradients stay out of the parameters. DDP would note those as used, and insist on them in update 1.
            torch.autograd.grad(self._forward(batch, []), self.parameters, allow_unused=True)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _forward(self, batch: BatchT, losses: list[Loss]) -> Tensor:
        """Compute the objective on a batch, append it to `losses`, and return its total times the loss scale."""
        with self._autocast():
            loss = self.objective(batch)
        losses.append(loss)
        return loss.total * self.loss_scale.value

    def _autocast(self) -> AbstractContextManager[object]:
        dtype = _HALF_PRECISIONS.get(self.settings.precision)
        return torch.autocast(self.device.type, dtype) if dtype else nullcontext()

    def _local_statistics(self, losses: list[Loss], out_of_memory: bool) -> Tensor:
        """Return this process's share of the vector that `accumulate_gradients` describes."""
        term_names = self.objective.term_names
        count = sum(loss.count for loss in losses)
        examples = sum(loss.examples for loss in losses)
        head = [0, int(out_of_memory), count, examples]  # the first place is for the norm
        statistics = torch.tensor(head + [0] * len(term_names), dtype=torch.float64).to(self.device, non_blocking=True)
        for loss in losses:
            statistics[len(head) :] += torch.stack([loss.terms[name].detach() for name in term_names])
        # All use the main process's norm. Another machine might round it otherwise, and the copies would drift apart.
        if self.process_group.is_main and not out_of_memory:
            statistics[0] += nn.utils.get_total_norm(self._gradients())
        return statistics

    def _reason_to_skip(self, num_out_of_memory: float, term_sums: list[float], norm: float) -> SkipReason | None:
        """Return why the update must be skipped, or None. An overflow also lowers the loss scale."""
        if num_out_of_memory:
            return "out_of_memory"
        if not all(map(math.isfinite, term_sums)):
            return "not_finite"
        if not math.isfinite(norm):
            return "overflow" if self.loss_scale.back_off() else "not_finite"
        return None

    def _step(self, divisor: float, norm: float, learning_rate: float) -> None:
        """Divide the summed gradient, clip it, and let the optimiser step. `norm` is that of the divided gradient."""
        max_norm = self.settings.clip_norm or math.inf
        clipping = max_norm / norm if norm > max_norm else 1
        torch._foreach_mul_(self._gradients(), clipping / divisor)
        if self.settings.clip_value:
            nn.utils.clip_grad_value_(self.parameters, self.settings.clip_value)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters if parameter.grad is not None]

    def _weight_copies_to_come(self) -> int:
        """Count the copies of the weights that the first update will add to what is in memory now."""
        copies = 0 if self.optimizer.state else state_copies(resolved_value(self.settings.optimizer))
        if self.settings.accumulation > 1:  # the gradient of the earlier micro-batches
            copies += 1
        if self.settings.moving_average is not None and self.average.count == 0:
            copies += 1
        if self._interpolation is not None:
            copies += 1
        return copies
