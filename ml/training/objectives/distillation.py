"""Word-level distillation (Kim and Rush, 2016): the student learns a teacher's probabilities for each next token."""

import torch

from tolmach.ml.nn.mapping import probabilities
from tolmach.ml.nn.network import TranslationNetwork
from tolmach.ml.training.objectives.fenchel_young import loss_on_shares
from tolmach.ml.training.objectives.settings import DistillationSettings, OnlineDistillationSettings
from tolmach.ml.training.objectives.terms import Forward, Term, Value


class Distillation(Term):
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

    def __call__(self, forward: Forward) -> Value:
        with torch.no_grad():
            wanted = (theirs := Forward(self.teacher, forward.batch, masked=self.teacher.output.masks_decoding)).logits
        if self._settings.loss == "squared_error":
            errors = (forward.logits - wanted).square().sum(1) * forward.sentence_shares
            return Value(errors.sum(), errors.detach().sum())
        for barred in (theirs.barred, forward.barred):
            wanted = wanted if barred is None else wanted.masked_fill(barred, -torch.inf)
        shares = probabilities(wanted, self.teacher.output.alpha)
        return forward.summed(loss_on_shares(forward.logits, shares, forward.model.output.alpha, forward.barred))
