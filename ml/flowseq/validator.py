"""Validation by the bound, beside translations by argmax."""

from dataclasses import dataclass

import torch

from tolmach.ml.events import Sample
from tolmach.ml.flowseq.network import FlowSeq
from tolmach.ml.flowseq.objective import bound, laid_out
from tolmach.ml.flowseq.search import cut
from tolmach.ml.training.batches import PairBatch
from tolmach.ml.training.validator import PairValidator
from tolmach.ml.training.windows import to_device


@dataclass(frozen=True)
class BoundValidator(PairValidator):
    model: FlowSeq

    def _loss(self, batch: PairBatch) -> tuple[float, dict[str, float]]:
        torch.manual_seed(self.recipe.training.seed)  # so that equal weights score the same
        loss = bound(self.model, batch)
        return loss.total.item(), {name: loss.terms[name].item() for name in ("reconstruction", "kl", "length")}

    @torch.no_grad()
    def _sample(self, number: int, translation: Sample, output: list[int]) -> Sample:
        model = self.model
        canvas, tokens = laid_out(
            model, to_device(PairBatch.of([self.batches.corpus[number]]), model.projection().device)
        )
        means = model.posterior.heads.mean(model.posterior_states(tokens, canvas))
        again = self.translator.tokenizer.decode(cut(model.logits(model.decoder(means, canvas)).argmax(1).tolist()))
        return super()._sample(number, translation, output).model_copy(update={"reconstruction": again})
