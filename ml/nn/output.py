"""How a network's logits are to be read: by which mapping, and with which tokens barred."""

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.mapping import log_probabilities


class Output(nn.Module):
    allowed: Tensor | None  # [languages, vocabulary], True for the tokens of each language's training targets

    def __init__(self) -> None:
        super().__init__()
        self.alpha: float = 1
        self.masks_decoding = False
        self.language_head: nn.Linear | None = None  # which only the language loss uses
        self.register_buffer("allowed", None)

    def barred(self, source: SequenceBatch) -> Tensor | None:
        """[batch, vocabulary], True for the tokens that each sentence's language does not have."""
        return None if self.allowed is None else ~self.allowed[source.languages]

    def barred_in_decoding(self, source: SequenceBatch) -> Tensor | None:
        return self.barred(source) if self.masks_decoding else None

    def forced(self, logits: Tensor, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        """The log-probabilities that decoding would have along `prefix`. Both are [target tokens, vocabulary]."""
        if (barred := self.barred_in_decoding(source)) is not None:
            logits = logits.masked_fill(barred[prefix.sentence_indices], -torch.inf)
        return log_probabilities(logits, self.alpha)
