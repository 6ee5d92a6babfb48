"""The language loss of multilingual models."""

from dataclasses import dataclass

from torch import nn

from tolmach.ml.training.objectives.fenchel_young import loss_on_labels
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


@dataclass(frozen=True)
class LanguageLoss(LossTerm):
    """Makes the decoder's state tell, at every token, which language the example is in."""

    head: nn.Linear  # from a state to a logit for each language
    constant_weight: float

    name = "language"

    @property
    def weight(self) -> float:
        return self.constant_weight

    def __call__(self, forward: ForwardPass) -> TermValue:
        languages = forward.batch.source.languages[forward.batch.prefix.sentence_indices]  # [tokens]
        logits = self.head(forward.states).to(self.head.weight.dtype)  # [tokens, languages]
        return forward.sum_over_tokens(loss_on_labels(logits, languages, forward.model.output.alpha))
