"""The language loss: at every step, the decoder's state must tell which language the example is in."""

from dataclasses import dataclass

from torch import nn

from tolmach.ml.training.objectives.fenchel_young import loss_on_labels
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


@dataclass(frozen=True)
class LanguageLoss(LossTerm):
    head: nn.Linear
    factor: float

    name = "language"

    @property
    def weight(self) -> float:
        return self.factor

    def __call__(self, forward: ForwardPass) -> TermValue:
        languages = forward.batch.source.languages[forward.batch.prefix.sentence_indices]  # [tokens]
        logits = self.head(forward.states).to(self.head.weight.dtype)
        return forward.summed(loss_on_labels(logits, languages, forward.model.output.alpha))
