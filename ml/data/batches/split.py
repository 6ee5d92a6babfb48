"""From stored corpora to what a model trains and validates on."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.data.corpora.cleaning import DropReason, find_pairs_to_drop
from tolmach.ml.data.corpora.cleaning_settings import CleaningSettings
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import source_key
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer

VOCABULARY_PAIRS = 200_000  # spread over the corpus. Learning holds them in memory several times over.
_MAX_LEARNED_VALID_PAIRS = 400


@dataclass(frozen=True)
class Dataset:
    name: str
    corpus: Corpus  # in the direction in which it is read
    tag: int | None = None  # the reserved id that goes before each of its sources
    language: int | None = None  # the one that follows that, for a multilingual model

    @classmethod
    def of(
        cls, name: str, corpus: Corpus, direction: LanguagePair, multilingual: MultilingualSettings | None
    ) -> "Dataset":
        corpus = corpus.with_direction(direction, name) if direction.source else corpus.as_targets(direction.target)
        return cls(name, corpus, language=multilingual.token(direction) if multilingual else None)

    def encode(self, example: Example, tokenizer: Tokenizer) -> IdPair:
        marks = [token for token in (self.tag, self.language) if token is not None]
        return marks + tokenizer.encode(example.source, example.fields), tokenizer.encode_target(example.target)

    def sample(self, numbers: Iterable[int], heartbeat: Callable[[], None]) -> "DatasetSample":
        examples = list[Example]()
        for number in numbers:
            heartbeat()
            examples += self.corpus.read(number, 1)
        return DatasetSample(self, examples)


class DatasetSample(NamedTuple):
    """Examples of a dataset, in memory."""

    dataset: Dataset
    examples: list[Example]

    def within(self, max_length: int, tokenizer: Tokenizer) -> "DatasetSample":
        """Return those that have at most so many tokens on each side."""
        fitting = [pair for pair in self.examples if max(map(len, self.dataset.encode(pair, tokenizer))) <= max_length]
        return DatasetSample(self.dataset, fitting)

    def encoded(self, tokenizer: Tokenizer) -> Iterator[IdPair]:
        return (self.dataset.encode(example, tokenizer) for example in self.examples)


def held_out_indices(size: int, count: int, seed: int) -> list[int]:
    """Return the places of the pairs that a run holds out of a corpus."""
    return sorted(np.random.default_rng(seed).choice(size, count, replace=False).tolist())


class DataSplit:
    """The training and validation examples. The latter may be held out of each direction's first corpus.

    With neither a validation corpus nor pairs to hold out, a run validates on some of the pairs that it trains on.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        valid: Sequence[DatasetSample],
        held_out_pairs: int,
        seed: int,
        heartbeat: Callable[[], None],
    ) -> None:
        self.datasets, self.valid, self._pulse = datasets, list(valid), heartbeat
        self.validates_on_training_pairs = not (valid or held_out_pairs)
        self._held_out: dict[str, set[int]] = {}  # by name, because a corpus may be listed twice
        for dataset in () if valid else datasets:
            if not self.valid_for(dataset):
                size = len(dataset.corpus)
                numbers = held_out_indices(size, held_out_pairs or min(size, _MAX_LEARNED_VALID_PAIRS), seed)
                self._held_out[dataset.name] = set(numbers) if held_out_pairs else set()
                self.valid.append(replace(dataset, tag=None).sample(numbers, heartbeat))
        self.train_size = sum(len(dataset.corpus) - len(self._held_out.get(dataset.name, ())) for dataset in datasets)

    def valid_for(self, dataset: Dataset) -> list[Example]:
        """Those of its direction."""
        return next((own for valid, own in self.valid if valid.corpus.languages.same_as(dataset.corpus.languages)), [])

    def learned_keys(self, keys: set[str], direction: LanguagePair | None = None) -> set[str]:
        """Return those of the `source_key`s that a training pair has, in any direction or in this one."""
        counted = [direction is None or dataset.corpus.languages.same_as(direction) for dataset in self.datasets]
        return {key for number, example in self.train() if counted[number] and (key := source_key(example)) in keys}

    def train(self) -> Iterator[tuple[int, Example]]:
        """Each with the number of its dataset."""
        for number, dataset in enumerate(self.datasets):
            held_out = self._held_out.get(dataset.name, ())
            for n, example in enumerate(dataset.corpus):
                self._pulse()
                if n not in held_out:
                    yield number, example

    def vocabulary_examples(self) -> list[Example]:
        return [example for _, example in islice(self.train(), 0, None, self.train_size // VOCABULARY_PAIRS + 1)]


LISTED_EXAMPLES = 5
_SHOWN_CHARACTERS = 300
_MOST_ADDED_TOKENS = 32  # to a text's bytes: its end, a tag, or a pretrained model's prefix


class CleanedSplit(DataSplit):
    """Each corpus is judged by itself, so one that is listed twice counts twice."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        valid: Sequence[DatasetSample],
        held_out_pairs: int,
        seed: int,
        heartbeat: Callable[[], None],
        settings: CleaningSettings,
    ) -> None:
        super().__init__(datasets, valid, held_out_pairs, seed, heartbeat)
        self._warnings: list[str] = []
        self._verdicts = np.zeros(self.train_size, np.uint8)
        if settings.enabled:
            self._judge(settings)
        self.dropped = int(np.count_nonzero(self._verdicts))
        self.train_size -= self.dropped
        every_rule_held = settings.enabled and not self._warnings  # a warning tells of one that was set aside
        self._has_no_overlap = every_rule_held and settings.overlap and not self.validates_on_training_pairs

    def count_learned(self, direction: LanguagePair, examples: Sequence[Example]) -> int:
        """Return how many of these validation examples have a source that the run also trains on."""
        if self._has_no_overlap:
            return 0
        keys = [source_key(example) for example in examples]
        learned = self.learned_keys(set(keys), direction)
        return sum(key in learned for key in keys)

    def _judge(self, settings: CleaningSettings) -> None:
        done = 0
        for number, examples in groupby(super().train(), key=lambda pair: pair[0]):
            dataset = self.datasets[number]
            valid = [] if self.validates_on_training_pairs else self.valid_for(dataset)
            found = find_pairs_to_drop(
                dataset.name, (pair[1] for pair in examples), dataset.corpus.languages, valid, settings
            )
            if found.reasons.all():
                rules = ", ".join(DropReason(verdict).rule for verdict in np.unique(found.reasons))
                raise InputError(
                    f"Cleaning leaves no pair of {dataset.name!r} (rules: {rules}). Lower data.cleaning.max_share, "
                    "or turn those rules off."
                )
            self._verdicts[done : (done := done + len(found.reasons))] = found.reasons
            self._warnings += [warning for warning in found.warnings if warning not in self._warnings]

    def _judged(self) -> Iterator[tuple[tuple[int, Example], int]]:
        return zip(super().train(), self._verdicts.tobytes(), strict=True)

    def train(self) -> Iterator[tuple[int, Example]]:
        return (pair for pair, verdict in self._judged() if not verdict)

    def report(self, tokenizer: Tokenizer, max_length: int, encoded_pairs: int) -> dict[str, Any]:
        """Of the pairs that are left, encoding has kept `encoded_pairs` and found the others too long."""
        max_length = min(max_length, tokenizer.max_source_tokens)
        counts = Counter(dict(enumerate(np.bincount(self._verdicts).tolist())))
        counts[DropReason.TOO_LONG] = self.train_size - encoded_pairs
        examples: dict[int, list[dict[str, Any]]] = {verdict: [] for verdict in DropReason if verdict}

        def too_long(example: Example, dataset: Dataset) -> bool:
            if (
                max(len(example.source_with_fields.encode()), len(example.target.encode())) + _MOST_ADDED_TOKENS
                <= max_length
            ):
                return False
            return max(map(len, dataset.encode(example, tokenizer))) > max_length

        for (number, example), verdict in self._judged() if encoded_pairs < len(self._verdicts) else ():
            dataset = self.datasets[number]
            wanted = len(examples[DropReason.TOO_LONG]) < min(counts[DropReason.TOO_LONG], LISTED_EXAMPLES)
            if (verdict > DropReason.TOO_LONG or (wanted and not verdict)) and too_long(example, dataset):
                if verdict:
                    counts.update({verdict: -1, DropReason.TOO_LONG: 1})
                verdict = DropReason.TOO_LONG
            if verdict and len(examples[verdict]) < LISTED_EXAMPLES:
                texts = {"source": _shortened(example.source_with_fields), "target": _shortened(example.target)}
                examples[verdict].append({"corpus": dataset.name, "line": example.line, **texts})
        return {
            "pairs": len(self._verdicts),
            "kept": encoded_pairs,
            "rules": {DropReason(own).rule: {"dropped": counts[own], "examples": examples[own]} for own in examples},
            "warnings": self._warnings,
        }


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
