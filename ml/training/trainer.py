"""One step of gradient descent, for any model and objective."""

import math
from dataclasses import dataclass
from typing import Generic

import torch
from torch import nn

from tolmach.ml.errors import InputError
from tolmach.ml.objectives.objective import Batch, Objective
from tolmach.ml.recipes.training import TrainingSettings


@dataclass(frozen=True)
class Update:
    count: int
    sums: dict[str, float]  # `loss`, and the objective's terms
    gradient_norm: float
    learning_rate: float


class Trainer(Generic[Batch]):
    def __init__(self, model: nn.Module, objective: Objective[Batch], settings: TrainingSettings) -> None:
        self.model = model
        self.objective = objective
        self.settings = settings
        self.optimizer = torch.optim.AdamW(
            model.parameters(), betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )

    def update(self, batch: Batch, number: int, learning_rate: float) -> Update:
        # Dropout depends on seed and update alone, so a resumed run needs no generator state.
        torch.manual_seed(hash((self.settings.seed, number)))
        self.model.train()
        loss = self.objective(batch)
        (loss.total / loss.count).backward()
        norm = nn.utils.get_total_norm([p.grad for p in self.model.parameters() if p.grad is not None])

        # One transfer from the device for all the statistics.
        gradient_norm, *sums = torch.stack([norm, loss.total.detach(), *loss.terms.values()]).tolist()
        if not all(map(math.isfinite, [gradient_norm, *sums])):
            raise diverged(number)

        if gradient_norm > self.settings.clip_norm:
            nn.utils.clip_grads_with_norm_(self.model.parameters(), self.settings.clip_norm, norm)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        return Update(loss.count, dict(zip(["loss", *loss.terms], sums, strict=True)), gradient_norm, learning_rate)


def diverged(update: int) -> InputError:
    return InputError(
        f"Training diverged at update {update:,}: the loss or its gradient is not finite. "
        "Lower training.learning_rate or raise training.warmup_updates."
    )
