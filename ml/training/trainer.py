"""One step of gradient descent, for any model and objective, on any number of processes."""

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
from tolmach.ml.training.distributed.replicas import replica_of
from tolmach.ml.training.objectives.objective import Batch, Loss, Objective
from tolmach.ml.training.optimization.loss_scale import LossScale
from tolmach.ml.training.optimization.moving_average import Interpolation, MovingAverage
from tolmach.ml.training.optimization.optimizers import make_optimizer
from tolmach.ml.training.optimization.settings import state_copies
from tolmach.ml.training.settings import RunSettings

# Why no step was made. An overflow is fp16's routine way of finding its loss scale.
SkipReason = Literal["out_of_memory", "not_finite", "overflow"]

_HALF_PRECISIONS = {"bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class UpdateStatistics:
    """Of the whole team."""

    count: int
    sums: dict[str, float]  # the objective's terms
    gradient_norm: float
    learning_rate: float


class Trainer(Generic[Batch]):
    def __init__(
        self,
        model: Network,
        objective: Objective[Batch],
        settings: RunSettings,
        process_group: ProcessGroup,
        interpolation: float = 0,
    ) -> None:
        """`interpolation` is the share that the model's present weights keep in all that is scored and served."""
        self.model = model
        self.objective = objective
        self.settings = settings
        self.process_group = process_group
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.device = self.parameters[0].device
        self._replica = replica_of(self.parameters, process_group)
        self.optimizer = make_optimizer(model, settings, self._replica)
        self._interpolation = Interpolation(model, interpolation) if interpolation else None
        self.average = MovingAverage(self.parameters, settings.moving_average, self._interpolation)
        self.loss_scale = LossScale.for_precision(settings.precision)

    def begin(self, update: int) -> None:
        """It counts from 1."""
        torch.manual_seed(self.settings.seed)
        if self.objective.enter_stage(update):
            self._replica.take_leaders_weights()
            self.optimizer = make_optimizer(self.model, self.settings, self._replica)
            self.average = MovingAverage(self.parameters, self.settings.moving_average, self._interpolation)
        self.objective.begin(update)

    def update(
        self, batches: Sequence[Batch], seeds: Sequence[int], learning_rate: float
    ) -> UpdateStatistics | SkipReason:
        """Every process comes to the same answer. A skip leaves weights and optimiser as they were."""
        # The one time in an update that the host waits for the device.
        norm, failures, count, examples, *sums = self.add_gradients(batches, seeds).tolist()
        if skip := self._fault(failures, sums, norm):
            self.optimizer.zero_grad()
            return skip
        divisor = self.settings.divisor(count, examples) * self.loss_scale.value
        self._step(divisor, norm / divisor, learning_rate)
        self.loss_scale.held()
        return UpdateStatistics(
            round(count), dict(zip(self.objective.terms, sums, strict=True)), norm / divisor, learning_rate
        )

    def add_gradients(self, batches: Sequence[Batch], seeds: Sequence[int]) -> Tensor:
        """Leave the team's summed gradient in the parameters.

        Returns its norm, the processes out of memory, the count, the examples and the objective's terms.
        """
        self.model.train()
        losses: list[Loss] = []
        failed = False
        try:
            for n, (batch, seed) in enumerate(zip(batches, seeds, strict=True), 1):
                torch.manual_seed(seed)
                self._replica.backward(partial(self._scaled_loss, batch, losses), last=n == len(batches))
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            failed = True
        if failed:  # out here, where the exception no longer keeps the activations alive
            losses.clear()
            self.optimizer.zero_grad()
        if failed or not batches:
            self._replica.abstain()
        return self._replica.add_up(self._statistics(losses, failed))

    def fits(self, batch: Batch) -> bool:
        """Whether this process has the memory for an update on the batch. It changes nothing."""
        self.model.train()
        # What the first update will add: gradients from earlier batches, the optimiser's state and the average.
        copies = 0 if self.optimizer.state else state_copies(resolved_value(self.settings.optimizer))
        copies += self.settings.accumulation > 1
        copies += self.settings.moving_average is not None and not self.average.count
        copies += self._interpolation is not None
        try:
            _reserved = [torch.empty_like(parameter) for parameter in self.parameters * copies]
            # Not into the parameters: DDP would note those as used, and insist on them in the first update.
            torch.autograd.grad(self._scaled_loss(batch, []), self.parameters, allow_unused=True)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _scaled_loss(self, batch: Batch, losses: list[Loss]) -> Tensor:
        with self._precision():
            losses.append(self.objective(batch))
        return losses[-1].total * self.loss_scale.value

    def _precision(self) -> AbstractContextManager[object]:
        dtype = _HALF_PRECISIONS.get(self.settings.precision)
        return torch.autocast(self.device.type, dtype) if dtype else nullcontext()

    def _statistics(self, losses: list[Loss], failed: bool) -> Tensor:
        counts = [0, failed, sum(loss.count for loss in losses), sum(loss.examples for loss in losses)]
        statistics = torch.tensor(counts + [0] * len(self.objective.terms), dtype=torch.float64)
        statistics = statistics.to(self.device, non_blocking=True)
        for loss in losses:
            statistics[len(counts) :] += torch.stack([loss.terms[name].detach() for name in self.objective.terms])
        # The leader's norm for all: another machine might round it differently, and the copies would drift apart.
        if self.process_group.is_main and not failed:
            statistics[0] += nn.utils.get_total_norm(self._gradients())
        return statistics

    def _fault(self, failures: float, sums: list[float], norm: float) -> SkipReason | None:
        if failures:
            return "out_of_memory"
        if not all(map(math.isfinite, sums)):
            return "not_finite"
        if not math.isfinite(norm):
            return "overflow" if self.loss_scale.back_off() else "not_finite"
        return None

    def _step(self, divisor: float, norm: float, learning_rate: float) -> None:
        longest = self.settings.clip_norm or math.inf
        torch._foreach_mul_(self._gradients(), (longest / norm if norm > longest else 1) / divisor)
        if self.settings.clip_value:
            nn.utils.clip_grad_value_(self.parameters, self.settings.clip_value)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters if parameter.grad is not None]
