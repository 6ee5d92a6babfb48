"""Trainers of small Transformers, and faults to put in their way."""

from dataclasses import dataclass

import numpy as np
import torch

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.families.transformer.settings import TransformerSettings
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.likelihood import Likelihood, Smoothing
from tolmach.ml.training.objectives.objective import Objective
from tolmach.ml.training.objectives.terms import WeightedSum
from tolmach.ml.training.settings import TrainingSettings
from tolmach.ml.training.trainer import Trainer

VOCABULARY = 9000  # over a megabyte of embeddings, which DDP then sends in a bucket of their own
ALONE = ProcessGroup()

_random = np.random.default_rng(0)
PAIRS = [tuple([*_random.integers(4, 50, _random.integers(1, 12)).tolist(), EOS] for _ in "st") for _ in range(11)]
UNEQUAL = [PAIRS[:1], PAIRS[1:7], PAIRS[7:9], PAIRS[9:]]


def cross_entropy(model, smoothing=0, sentence_means=False):
    return WeightedSum(model, Likelihood(smoothing=Smoothing(smoothing)), sentence_means=sentence_means)


def small_trainer(process_group=ALONE, device="cpu", dtype=torch.float64, dropout=0, **settings):
    plain = {"optimizer": "sgd", "weight_decay": 0, "clip_norm": 0, "precision": "fp32"}
    settings = TrainingSettings(**plain | settings)
    shape = {"width": 32, "num_heads": 2, "feed_forward_width": 24, "num_encoder_layers": 2, "num_decoder_layers": 1}
    torch.manual_seed(process_group.rank)  # so the copies agree only if the main process's weights reach them
    model = Transformer(
        TransformerSettings(**shape, dropout=dropout).filled(), VOCABULARY, settings.activation_checkpointing
    ).to(device, dtype)
    objective = cross_entropy(model, 0.1, settings.normalization == "sentence_means")
    return Trainer(model, Faulty(objective), settings, process_group)


def update(trainer, groups, rate=0.1):
    batches = [to_device(PairBatch.of(pairs), trainer.device) for pairs in groups]
    return trainer.update(batches, range(len(batches)), rate)


def weights(trainer):
    return torch.cat([parameter.detach().flatten() for parameter in trainer.parameters]).cpu()


def _full(_gradient):
    raise torch.OutOfMemoryError("injected")


@dataclass
class Faulty(Objective):
    """An objective whose next calls fail as `faults` says. None lets a call pass."""

    objective: WeightedSum
    faults: tuple = ()

    @property
    def term_names(self):
        return self.objective.term_names

    def __call__(self, batch):
        fault, self.faults = next(iter(self.faults), None), self.faults[1:]
        # Autograd goes from the newest operation to the oldest, so it comes to this one when all else is done.
        oldest = torch.ones((), requires_grad=True, device=batch.labels.device) * 1
        loss = self.objective(batch)
        embeddings = self.objective.model.source_embedding.weight
        if fault == "forward":
            torch.empty(2**60, dtype=torch.uint8, device=batch.labels.device)
        elif fault == "backward_start":
            loss.total.register_hook(_full)
        elif fault == "backward_middle":  # every other gradient is ready by then
            hook = embeddings.register_hook(lambda gradient: hook.remove() or _full(gradient))
        elif fault == "backward_end":
            oldest.register_hook(_full)
            return type(loss)(loss.total * oldest, loss.count, loss.examples, loss.terms)
        elif fault == "nan":
            loss.total.register_hook(lambda gradient: gradient * torch.nan)
        return loss


OUT_OF_MEMORY = ["forward", "backward_start", "backward_middle", "backward_end"]
