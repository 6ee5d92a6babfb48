"""Validation by the bound, beside translations by argmax."""

from dataclasses import dataclass, replace

import torch

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Sample
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.flowseq.objective import lay_out_batch, negative_elbo
from tolmach.ml.families.flowseq.search import cut
from tolmach.ml.training.distributed.process_group import Clock
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.validation.pairs import PairValidator
from tolmach.ml.training.validation.validator import Validation


@dataclass(frozen=True)
class BoundValidator(PairValidator):
    model: FlowSeq
    autoencoder_updates: int = 0

    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        """Without a prior it has no scores: none may steer the run, or put an autoencoder into service."""
        if not 0 < progress.step <= self.autoencoder_updates:
            return super().__call__(progress, clock)
        if progress.stop_reason:
            raise InputError(
                f"The run has ended after {progress.step:,} updates, before the prior had any. Lower "
                "objective.variational.autoencoder_updates, or give it a larger budget."
            )
        found = super().__call__(progress, clock)
        return found and replace(found, metrics={}, complete=False)

    def _loss(self, batch: PairBatch) -> tuple[float, dict[str, float]]:
        torch.manual_seed(self.training.seed)  # so that equal weights score the same
        loss = negative_elbo(self.model, batch)
        return loss.total.item(), {name: loss.terms[name].item() for name in ("reconstruction", "kl", "length")}

    @torch.no_grad()
    def _sample(self, number: int, translation: Sample, output: list[int]) -> Sample:
        model = self.model
        canvas, tokens = lay_out_batch(
            model, to_device(PairBatch.of([self.batches.corpus[number]]), model.projection().device)
        )
        means = model.posterior.heads.mean(model.posterior_states(tokens, canvas))
        again = self.translator.tokenizer.decode(cut(model.logits(model.decoder(means, canvas)).argmax(1).tolist()))
        return super()._sample(number, translation, output).model_copy(update={"reconstruction": again})
