"""Word-level distillation: the student learns a teacher's probabilities for each next token.

The teacher is another model (Kim and Rush, 2016), or the run's own best weights (Wei et al., 2019).
"""

import copy
import logging
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from tolmach.ml.nn.mapping import probabilities
from tolmach.ml.nn.network import AutoregressiveNetwork
from tolmach.ml.training.objectives.fenchel_young import loss_on_distribution
from tolmach.ml.training.objectives.objective import ValidationResult
from tolmach.ml.training.objectives.settings import DistillationSettings, OnlineDistillationSettings
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue

log = logging.getLogger(__name__)


class Distillation(LossTerm):
    """The distance from a frozen teacher's predictions, along the reference."""

    name = "distillation"

    def __init__(
        self, teacher: AutoregressiveNetwork, settings: DistillationSettings | OnlineDistillationSettings
    ) -> None:
        self.teacher = teacher.eval().requires_grad_(False)
        self._settings = settings

    @property
    def weight(self) -> float:
        return self._settings.weight

    @property
    def likelihood_factor(self) -> float:
        return 1 - self.weight if self._settings.combine == "interpolation" else 1

    def __call__(self, forward: ForwardPass) -> TermValue:
        teacher_forward = ForwardPass(self.teacher, forward.batch, language_masking=self.teacher.output.masks_decoding)
        with torch.no_grad():
            teacher_logits = teacher_forward.logits  # [tokens, vocabulary]
        if self._settings.loss == "squared_error":
            errors = (forward.logits - teacher_logits).square().sum(1) * forward.inverse_lengths
            return TermValue(errors.sum(), errors.detach().sum())
        for banned_mask in (teacher_forward.banned_mask, forward.banned_mask):
            if banned_mask is not None:
                teacher_logits = teacher_logits.masked_fill(banned_mask, -torch.inf)
        target = probabilities(teacher_logits, self.teacher.output.alpha)
        losses = loss_on_distribution(forward.logits, target, forward.model.output.alpha, forward.banned_mask)
        return forward.sum_over_tokens(losses)


class _Snapshot(NamedTuple):
    """The student's trained weights at one validation."""

    signed_score: float
    weights: Tensor  # as one vector, on the CPU


class OnlineDistillation(Distillation):
    """Distillation from the run's best weights, which is on only while validations score below them.

    Every process makes its own teacher of the same weights, so none waits for a file.
    """

    name = "online_distillation"
    extra_names = ("online_distillation_on",)

    def __init__(self, student: AutoregressiveNetwork, settings: OnlineDistillationSettings, keep_best: int) -> None:
        super().__init__(copy.deepcopy(student), settings)
        self._online_settings = settings
        self._num_snapshots = keep_best if settings.teacher_weights == "mean_of_best" else 1
        self._student_parameters: list[Tensor] = []
        self._teacher_parameters: list[Tensor] = []  # those that match the student's trained ones
        for student_parameter, teacher_parameter in zip(student.parameters(), self.teacher.parameters(), strict=True):
            if student_parameter.requires_grad:
                self._student_parameters.append(student_parameter)
                self._teacher_parameters.append(teacher_parameter)
        self._snapshots: list[_Snapshot] = []  # the best first
        self._validations_below_best = 0
        self._has_started = False

    @property
    def is_on(self) -> bool:
        """Whether `patience` validations have scored below the best weights since the teacher last changed."""
        return self._validations_below_best >= self._online_settings.patience

    @property
    def weight(self) -> float:
        # It counts before the first update too, so that the trial of the largest batch includes the teacher.
        return super().weight if self.is_on or not self._has_started else 0

    def __call__(self, forward: ForwardPass) -> TermValue:
        value = super().__call__(forward)
        # Curves are divided by the number of tokens, so this one shows the share of tokens that had a teacher.
        num_tokens = value.logged.new_tensor(len(forward.batch.labels))
        return replace(value, extras={"online_distillation_on": num_tokens})

    def on_update_start(self, update: int) -> None:
        self._has_started = True

    def on_validation(self, result: ValidationResult) -> None:
        was_on = self.is_on
        is_best = not self._snapshots or result.signed_score >= self._snapshots[0].signed_score
        if len(self._snapshots) < self._num_snapshots or result.signed_score >= self._snapshots[-1].signed_score:
            self._take_snapshot(result)
        if is_best:
            # Until there are enough for the mean, the best teaches alone.
            chosen = self._snapshots if len(self._snapshots) == self._num_snapshots else self._snapshots[:1]
            self._set_teacher(torch.stack([snapshot.weights for snapshot in chosen]).mean(0))
            self._validations_below_best = 0
        elif result.epoch >= self._online_settings.warmup_epochs:
            self._validations_below_best += 1
        if self.is_on != was_on:
            log.info("Online distillation is now %s.", "on" if self.is_on else "off")

    def state_dict(self) -> dict[str, Tensor]:
        state = {
            "below": torch.tensor(self._validations_below_best),
            "merits": torch.tensor([snapshot.signed_score for snapshot in self._snapshots], dtype=torch.float64),
            **{f"best_{n}": snapshot.weights for n, snapshot in enumerate(self._snapshots)},
        }
        if self._num_snapshots > 1:  # otherwise the teacher is the one snapshot
            state["teacher"] = _as_vector(self._teacher_parameters)
        return {f"{self.name}/{key}": tensor for key, tensor in state.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._validations_below_best = int(state[f"{self.name}/below"])
        scores = state[f"{self.name}/merits"].tolist()
        # Copies, because the file is mapped, and will be pruned.
        self._snapshots = [_Snapshot(score, state[f"{self.name}/best_{n}"].clone()) for n, score in enumerate(scores)]
        if self._snapshots:
            self._set_teacher(state.get(f"{self.name}/teacher", self._snapshots[0].weights))

    def _take_snapshot(self, result: ValidationResult) -> None:
        """Add the student's weights to the best ones, and drop the worst if there are then too many."""
        with nullcontext() if self._online_settings.teacher_weights == "best" else result.scored_weights():
            snapshots = [_Snapshot(result.signed_score, _as_vector(self._student_parameters)), *self._snapshots]
        snapshots.sort(key=lambda snapshot: -snapshot.signed_score)  # which is stable, so on a tie the newer wins
        self._snapshots = snapshots[: self._num_snapshots]

    def _set_teacher(self, weights: Tensor) -> None:
        parts = weights.split([parameter.numel() for parameter in self._teacher_parameters])
        for parameter, part in zip(self._teacher_parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))


def _as_vector(parameters: Iterable[Tensor]) -> Tensor:
    return torch.cat([parameter.detach().flatten().cpu() for parameter in parameters])
