"""Validation of FlowSeq: its loss is the negative ELBO, and its samples show reconstructions beside translations."""

from dataclasses import dataclass, replace

import torch

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Sample
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.flowseq.objective import lay_out_batch, negative_elbo
from tolmach.ml.families.flowseq.search import until_eos
from tolmach.ml.training.distributed.process_group import Clock
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.validation.pairs import PairValidator
from tolmach.ml.training.validation.validator import Validation


@dataclass(frozen=True)
class ElboValidator(PairValidator):
    """The `PairValidator` of FlowSeq.

    It gives no scores while the prior is untrained, because none may steer the run or put an autoencoder into service.
    """

    model: FlowSeq
    autoencoder_updates: int = 0

    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        is_autoencoder = 0 < progress.step <= self.autoencoder_updates
        if is_autoencoder and progress.stop_reason:
            raise InputError(
                f"The run has ended after {progress.step:,} updates, before the prior had any. Lower "
                "objective.variational.autoencoder_updates, or give it a larger budget."
            )
        validation = super().__call__(progress, clock)
        if validation and is_autoencoder:
            return replace(validation, metrics={}, complete=False)
        return validation

    def _loss(self, batch: PairBatch) -> tuple[float, dict[str, float]]:
        torch.manual_seed(self.training.seed)  # so that equal weights score the same
        loss = negative_elbo(self.model, batch)
        return loss.total.item(), {name: loss.terms[name].item() for name in ("reconstruction", "kl", "length")}

    def _sample(self, number: int, translation: Sample, output: list[int]) -> Sample:
        sample = super()._sample(number, translation, output)
        return sample.model_copy(update={"reconstruction": self._reconstruction(number)})

    @torch.no_grad()
    def _reconstruction(self, number: int) -> str:
        """Return what the decoder makes of the posterior's mean for this example's reference."""
        network = self.model
        canvas, tokens = lay_out_batch(network, to_device(PairBatch.of([self.batches.corpus[number]]), network.device))
        latents = network.posterior.heads.mean(network.posterior_states(tokens, canvas))
        ids = network.logits(network.decoder(latents, canvas)).argmax(1).tolist()
        return self.translator.tokenizer.decode(until_eos(ids))
