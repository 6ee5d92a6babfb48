"""Adversarial training: an objective that tunes on perturbed sources, with their references as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch

from tolmach.ml.attacks.evaluator import similarity
from tolmach.ml.attacks.perturbation import Perturber
from tolmach.ml.attacks.settings import HardenSettings
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.hints import split_hints
from tolmach.ml.data.tokenizers.special_ids import TAGS
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.objective import Loss, Objective
from tolmach.ml.training.objectives.risk import evaluation_mode
from tolmach.ml.training.objectives.terms import WeightedSum


@dataclass(frozen=True)
class Hardening(Objective[PairBatch]):
    """The objective (1 - weight) * L(source, target) + weight * L(perturbed source, target), where L is `plain`.

    Each pair is perturbed with the probability `weight`. On average that is both losses, at half the cost.
    """

    plain: WeightedSum
    perturber: Perturber
    tokenizer: Tokenizer
    settings: HardenSettings
    max_length: int  # of a perturbed source, in tokens

    @property
    def children(self) -> Sequence[WeightedSum]:
        return (self.plain,)

    @property
    def term_names(self) -> tuple[str, ...]:
        return self.plain.term_names

    def __call__(self, batch: PairBatch) -> Loss:
        pairs = self.perturb(batch.pairs(), seed=torch.initial_seed())  # which the trainer has tied to the batch
        return self.plain(to_device(PairBatch.of(pairs), batch.labels.device))

    def perturb(self, pairs: Sequence[IdPair], seed: int) -> list[IdPair]:
        """Return the pairs with some sources perturbed. One that has become too long or too unlike itself is not."""
        random = Random(seed)
        chosen = [n for n in range(len(pairs)) if random.random() < self.settings.weight]
        # An attack works on text, and no text spells a placeholder token.
        chosen = [n for n in chosen if set(pairs[n][0]).isdisjoint(self.tokenizer.placeholder_ids)]
        examples = [self._as_example(n, pairs[n]) for n in chosen]
        model = self.plain.model
        # A gradient search asks the model as it is now, without dropout and in full precision, as in validation.
        with evaluation_mode(model), torch.autocast(model.projection().device.type, enabled=False):
            perturbed_sources = self.perturber(examples, seed) if examples else []

        new_pairs = list(pairs)
        for n, example, perturbed in zip(chosen, examples, perturbed_sources, strict=True):
            source, target = pairs[n]
            text = perturbed.text or example.source
            _, hint_ids = split_hints(source)
            ids = self._tag(source) + self.tokenizer.encode(text) + hint_ids
            if text != example.source and len(ids) <= self.max_length and self._is_alike(example.source, text):
                new_pairs[n] = ids, target
        return new_pairs

    def _as_example(self, line: int, pair: IdPair) -> Example:
        """Decode a pair, without the special tokens before its source and any hints after it."""
        (source, _), target = split_hints(pair[0]), pair[1]
        text_start = len(self._tag(source)) + self.tokenizer.prefix_length
        return Example(line, self.tokenizer.decode_source(source[text_start:]), self.tokenizer.decode(target))

    def _tag(self, source: list[int]) -> list[int]:
        """Return the source's first token if that is the tag of its corpus, and otherwise nothing."""
        return source[:1] if self.tokenizer.has_tags and source[0] in TAGS else []

    def _is_alike(self, source: str, perturbed: str) -> bool:
        """Return whether a perturbed source is so like the source, case aside, that it should mean the same."""
        return 100 * similarity("chrf")(perturbed.casefold(), [source.casefold()]) >= self.settings.min_source_chrf
