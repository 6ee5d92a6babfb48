"""Word-level distillation (Kim and Rush, 2016): the student learns a teacher's probabilities for each next token."""

import copy
import logging
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import Tensor

from tolmach.ml.nn.mapping import probabilities
from tolmach.ml.nn.network import TranslationNetwork
from tolmach.ml.training.objectives.fenchel_young import loss_on_distribution
from tolmach.ml.training.objectives.objective import ValidationResult
from tolmach.ml.training.objectives.settings import DistillationSettings, OnlineDistillationSettings
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


class Distillation(LossTerm):
    name = "distillation"

    def __init__(
        self, teacher: TranslationNetwork, settings: DistillationSettings | OnlineDistillationSettings
    ) -> None:
        self.teacher, self._settings = teacher.eval().requires_grad_(False), settings

    @property
    def weight(self) -> float:
        return self._settings.weight

    @property
    def likelihood_factor(self) -> float:
        return 1 - self.weight if self._settings.combine == "interpolation" else 1

    def __call__(self, forward: ForwardPass) -> TermValue:
        with torch.no_grad():
            wanted = (
                theirs := ForwardPass(self.teacher, forward.batch, masked=self.teacher.output.masks_decoding)
            ).logits
        if self._settings.loss == "squared_error":
            errors = (forward.logits - wanted).square().sum(1) * forward.sentence_shares
            return TermValue(errors.sum(), errors.detach().sum())
        for barred in (theirs.barred, forward.barred):
            wanted = wanted if barred is None else wanted.masked_fill(barred, -torch.inf)
        shares = probabilities(wanted, self.teacher.output.alpha)
        return forward.summed(loss_on_distribution(forward.logits, shares, forward.model.output.alpha, forward.barred))


log = logging.getLogger(__name__)


class OnlineDistillation(Distillation):
    name = "online_distillation"
    other_names = ("online_distillation_on",)

    def __init__(self, student: TranslationNetwork, settings: OnlineDistillationSettings, keep_best: int) -> None:
        super().__init__(copy.deepcopy(student), settings)
        self._rule, self._keep = settings, keep_best if settings.teacher_weights == "mean_of_best" else 1
        pairs = zip(student.parameters(), self.teacher.parameters(), strict=True)
        self._learning, self._teaching = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
        self._best: list[tuple[float, Tensor]] = []  # merits with their weights as one vector, the best first
        self._below = 0  # validations that have counted since the best
        self._begun = False

    def begin(self, update: int) -> None:
        self._begun = True

    @property
    def on(self) -> bool:
        return self._below >= self._rule.patience

    @property
    def weight(self) -> float:
        """It counts before the first update too, so that the trial of the largest batch includes the teacher."""
        return super().weight if self.on or not self._begun else 0

    def __call__(self, forward: ForwardPass) -> TermValue:
        value = super().__call__(forward)
        return replace(value, others={self.other_names[0]: value.plain.new_tensor(len(forward.batch.labels))})

    def validated(self, appraisal: ValidationResult) -> None:
        was_on, is_best = self.on, not self._best or appraisal.merit >= self._best[0][0]
        if len(self._best) < self._keep or appraisal.merit >= self._best[-1][0]:
            with nullcontext() if self._rule.teacher_weights == "best" else appraisal.scored_weights():
                weights = torch.cat([own.detach().flatten().cpu() for own in self._learning])
            # The sort is stable, so on a tie the newer wins.
            self._best = sorted([(appraisal.merit, weights), *self._best], key=lambda own: -own[0])[: self._keep]
        if is_best:
            enough = len(self._best) == self._keep
            self._teach(torch.stack([own for _, own in self._best[: self._keep if enough else 1]]).mean(0))
            self._below = 0
        elif appraisal.epoch >= self._rule.warmup_epochs:
            self._below += 1
        if self.on != was_on:
            log.info("Online distillation is now %s.", "on" if self.on else "off")

    def state(self) -> dict[str, Tensor]:
        state = {
            "below": torch.tensor(self._below),
            "merits": torch.tensor([merit for merit, _ in self._best], dtype=torch.float64),
            **{f"best_{n}": weights for n, (_, weights) in enumerate(self._best)},
        }
        if self._keep > 1:  # otherwise the teacher is the best
            state["teacher"] = torch.cat([own.flatten().cpu() for own in self._teaching])
        return {f"{self.name}/{key}": tensor for key, tensor in state.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        own = {key.removeprefix(f"{self.name}/"): tensor for key, tensor in state.items()}
        self._below = int(own["below"])
        # Copies, because the file is mapped, and will be pruned.
        self._best = [(merit, own[f"best_{n}"].clone()) for n, merit in enumerate(own["merits"].tolist())]
        if self._best:
            self._teach(own.get("teacher", self._best[0][1]))

    def _teach(self, weights: Tensor) -> None:
        for own, part in zip(self._teaching, weights.split([own.numel() for own in self._teaching]), strict=True):
            own.copy_(part.view_as(own))
