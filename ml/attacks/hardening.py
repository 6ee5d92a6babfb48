"""Tuning on perturbed sources, with their references as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch

from tolmach.ml.attacks.evaluator import similarity
from tolmach.ml.attacks.perturbation import Perturber
from tolmach.ml.attacks.settings import HardenSettings
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import TAGS
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.objective import Loss, Objective
from tolmach.ml.training.objectives.terms import WeightedSum


@dataclass(frozen=True)
class Hardening(Objective[PairBatch]):
    """(1 - weight) * L(x, y) + weight * L(x', y).

    Each pair is perturbed with the probability `weight`. On average that is both losses, at half the cost.
    """

    plain: WeightedSum
    perturber: Perturber
    tokenizer: Tokenizer
    settings: HardenSettings
    max_length: int

    @property
    def children(self) -> Sequence[WeightedSum]:
        return (self.plain,)

    @property
    def terms(self) -> tuple[str, ...]:
        return self.plain.terms

    def __call__(self, batch: PairBatch) -> Loss:
        pairs = self.perturb(batch.pairs(), torch.initial_seed())  # which the trainer has tied to the batch
        return self.plain(to_device(PairBatch.of(pairs), batch.labels.device))

    def perturb(self, pairs: Sequence[IdPair], seed: int) -> list[IdPair]:
        random, tokenizer, model = Random(seed), self.tokenizer, self.plain.model
        chosen = [n for n in range(len(pairs)) if random.random() < self.settings.weight]
        chosen = [n for n in chosen if set(pairs[n][0]).isdisjoint(tokenizer.placeholder_ids)]  # no text spells those
        tags = {n: pairs[n][0][:1] if tokenizer.has_tags and pairs[n][0][0] in TAGS else [] for n in chosen}
        examples = [
            Example(
                n,
                tokenizer.decode_source(pairs[n][0][len(tags[n]) + tokenizer.prefix_length :]),
                tokenizer.decode(pairs[n][1]),
            )
            for n in chosen
        ]
        training = model.training
        model.eval()  # a gradient search asks the model as it is now, without dropout
        with torch.autocast(model.projection().device.type, enabled=False):  # as the attack in validation does
            found = self.perturber(examples, seed) if examples else []
        model.train(training)
        changed = list(pairs)
        for (n, source, *_), perturbed in zip(examples, found, strict=True):
            ids = tags[n] + tokenizer.encode(text := perturbed.text or source)
            if text != source and len(ids) <= self.max_length and self._means_the_same(source, text):
                changed[n] = ids, pairs[n][1]
        return changed

    def _means_the_same(self, source: str, perturbed: str) -> bool:
        return 100 * similarity("chrf")(perturbed.casefold(), [source.casefold()]) >= self.settings.min_source_chrf
