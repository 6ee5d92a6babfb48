"""Which examples of its corpora a run trains on, which it validates on, and which cleaning leaves out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, Self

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
LISTED_EXAMPLES = 5  # of each rule, in the report of cleaning
_MAX_VALID_PAIRS_FROM_TRAINING = 400
_SHOWN_CHARACTERS = 300
_MOST_ADDED_TOKENS = 32  # to a text's bytes: its end, a tag, or a pretrained model's prefix


@dataclass(frozen=True)
class Dataset:
    """A corpus as a run reads it: in one direction, and with the tokens that go before each of its sources."""

    name: str
    corpus: Corpus  # in the direction in which it is read
    tag: int | None = None  # the reserved id that comes first
    language: int | None = None  # the one that follows that, for a multilingual model

    @classmethod
    def of(cls, name: str, corpus: Corpus, direction: LanguagePair, multilingual: MultilingualSettings | None) -> Self:
        """Return the dataset that reads a stored corpus in this direction, with no tag token before its sources.

        A language model's direction has no source language, and then only the texts in the target language are read.
        """
        corpus = corpus.with_direction(direction, name) if direction.source else corpus.as_targets(direction.target)
        return cls(name, corpus, language=multilingual.token(direction) if multilingual else None)

    def encode(self, example: Example, tokenizer: Tokenizer) -> IdPair:
        """Return the ids of an example's source, after the dataset's tag and language token, and of its target."""
        prefix = [token for token in (self.tag, self.language) if token is not None]
        return prefix + tokenizer.encode(example.source, example.fields), tokenizer.encode_target(example.target)

    def count_tokens(self, example: Example, tokenizer: Tokenizer) -> int:
        """Return the number of tokens on an example's longer side."""
        return max(map(len, self.encode(example, tokenizer)))

    def sample(self, indices: Iterable[int], heartbeat: Callable[[], None]) -> "DatasetSample":
        """Read the examples at these indices into memory."""
        examples: list[Example] = []
        for index in indices:
            heartbeat()
            examples += self.corpus.read(index, 1)
        return DatasetSample(self, examples)


class DatasetSample(NamedTuple):
    """Some or all of the examples of a dataset, in memory."""

    dataset: Dataset
    examples: list[Example]

    def within(self, max_length: int, tokenizer: Tokenizer) -> "DatasetSample":
        """Return the sample without the examples that have more than `max_length` tokens on either side."""
        short = [example for example in self.examples if self.dataset.count_tokens(example, tokenizer) <= max_length]
        return DatasetSample(self.dataset, short)

    def encoded(self, tokenizer: Tokenizer) -> Iterator[IdPair]:
        """Yield the ids of each example."""
        return (self.dataset.encode(example, tokenizer) for example in self.examples)


def held_out_indices(size: int, count: int, seed: int) -> list[int]:
    """Return the indices of the `count` pairs that a run with this seed holds out of a corpus of `size` pairs."""
    return sorted(np.random.default_rng(seed).choice(size, count, replace=False).tolist())


class DataSplit:
    """The training and the validation examples of a run.

    Without validation corpora, `held_out_pairs` are held out of each direction's first dataset. If that is 0 too, the
    run validates on some of the pairs that it trains on.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        valid: Sequence[DatasetSample],
        held_out_pairs: int,
        seed: int,
        heartbeat: Callable[[], None],
    ) -> None:
        self.datasets = datasets
        self.valid = list(valid)
        self.validates_on_training_pairs = not (valid or held_out_pairs)
        self._heartbeat = heartbeat
        self._held_out: dict[str, set[int]] = {}  # by name, because a corpus may be listed twice
        if not valid:
            self._draw_validation_pairs(held_out_pairs, seed)
        self.train_size = sum(len(dataset.corpus) - len(self._held_out.get(dataset.name, ())) for dataset in datasets)

    def _draw_validation_pairs(self, held_out_pairs: int, seed: int) -> None:
        for dataset in self.datasets:
            if self.valid_for(dataset):
                continue
            size = len(dataset.corpus)
            indices = held_out_indices(size, held_out_pairs or min(size, _MAX_VALID_PAIRS_FROM_TRAINING), seed)
            self._held_out[dataset.name] = set(indices) if held_out_pairs else set()
            self.valid.append(replace(dataset, tag=None).sample(indices, self._heartbeat))

    def valid_for(self, dataset: Dataset) -> list[Example]:
        """Return the validation examples of a dataset's direction."""
        for sample in self.valid:
            if sample.dataset.corpus.languages.same_as(dataset.corpus.languages):
                return sample.examples
        return []

    def train(self) -> Iterator[tuple[int, Example]]:
        """Yield each training example from the disk, after the index of its dataset."""
        for dataset_index, dataset in enumerate(self.datasets):
            held_out = self._held_out.get(dataset.name, ())
            for index, example in enumerate(dataset.corpus):
                self._heartbeat()
                if index not in held_out:
                    yield dataset_index, example

    def learned_keys(self, keys: set[str], direction: LanguagePair | None = None) -> set[str]:
        """Return those of the `source_key`s that a training pair has, in any direction or in this one."""
        is_counted = [direction is None or dataset.corpus.languages.same_as(direction) for dataset in self.datasets]
        return keys.intersection(source_key(example) for index, example in self.train() if is_counted[index])

    def vocabulary_examples(self) -> list[Example]:
        """Return an even sample of the training examples, to learn a vocabulary from."""
        stride = self.train_size // VOCABULARY_PAIRS + 1
        return [example for _, example in islice(self.train(), 0, None, stride)]


class CleanedSplit(DataSplit):
    """A split without the training pairs that cleaning drops.

    Each dataset is cleaned by itself, so a corpus that is listed twice counts twice.
    """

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
        self._reasons = np.zeros(self.train_size, np.uint8)  # the `DropReason` of each pair
        if settings.enabled:
            self._clean(settings)
        self.dropped = int(np.count_nonzero(self._reasons))
        self.train_size -= self.dropped
        every_rule_held = settings.enabled and not self._warnings  # a warning tells of one that was set aside
        self._has_no_overlap = every_rule_held and settings.overlap and not self.validates_on_training_pairs

    def _clean(self, settings: CleaningSettings) -> None:
        start = 0
        for dataset_index, group in groupby(super().train(), key=itemgetter(0)):
            dataset = self.datasets[dataset_index]
            examples = (example for _, example in group)
            valid = [] if self.validates_on_training_pairs else self.valid_for(dataset)
            result = find_pairs_to_drop(dataset.name, examples, dataset.corpus.languages, valid, settings)
            if result.reasons.all():
                rules = ", ".join(DropReason(reason).rule for reason in np.unique(result.reasons))
                raise InputError(
                    f"Cleaning leaves no pair of {dataset.name!r} (rules: {rules}). Lower data.cleaning.max_share, "
                    "or turn those rules off."
                )
            end = start + len(result.reasons)
            self._reasons[start:end] = result.reasons
            start = end
            self._warnings += [warning for warning in result.warnings if warning not in self._warnings]

    def _with_reasons(self) -> Iterator[tuple[tuple[int, Example], int]]:
        return zip(super().train(), self._reasons.tobytes(), strict=True)

    def train(self) -> Iterator[tuple[int, Example]]:
        return (pair for pair, reason in self._with_reasons() if not reason)

    def count_learned(self, direction: LanguagePair, examples: Sequence[Example]) -> int:
        """Return how many of these validation examples have a source that the run also trains on."""
        if self._has_no_overlap:
            return 0
        keys = [source_key(example) for example in examples]
        learned = self.learned_keys(set(keys), direction)
        return len([key for key in keys if key in learned])

    def report(self, tokenizer: Tokenizer, max_length: int, encoded_pairs: int) -> dict[str, Any]:
        """Return the report of cleaning: how many pairs each rule has dropped, with the first few as examples.

        `encoded_pairs` is how many of the pairs that cleaning has left were short enough to be encoded.
        """
        max_length = min(max_length, tokenizer.max_source_tokens)
        counts = Counter(dict(enumerate(np.bincount(self._reasons).tolist())))
        counts[DropReason.TOO_LONG] = self.train_size - encoded_pairs
        listed: dict[int, list[dict[str, Any]]] = {reason: [] for reason in DropReason if reason != DropReason.KEPT}
        has_dropped_any = encoded_pairs < len(self._reasons)
        for (dataset_index, example), reason in self._with_reasons() if has_dropped_any else ():
            dataset = self.datasets[dataset_index]
            if reason > DropReason.TOO_LONG and _is_too_long(example, dataset, tokenizer, max_length):
                # That rule comes before this one, but had no tokenizer yet when the others were applied.
                counts[reason] -= 1
                counts[DropReason.TOO_LONG] += 1
                reason = DropReason.TOO_LONG
            elif not reason:  # encoding is slow, so it is done only while examples of that rule are missing
                lacks_examples = len(listed[DropReason.TOO_LONG]) < min(counts[DropReason.TOO_LONG], LISTED_EXAMPLES)
                if lacks_examples and _is_too_long(example, dataset, tokenizer, max_length):
                    reason = DropReason.TOO_LONG
            if reason and len(listed[reason]) < LISTED_EXAMPLES:
                texts = {"source": _shortened(example.source_with_fields), "target": _shortened(example.target)}
                listed[reason].append({"corpus": dataset.name, "line": example.line, **texts})
        rules = {DropReason(reason).rule: {"dropped": counts[reason], "examples": listed[reason]} for reason in listed}
        return {"pairs": len(self._reasons), "kept": encoded_pairs, "rules": rules, "warnings": self._warnings}


def _is_too_long(example: Example, dataset: Dataset, tokenizer: Tokenizer, max_length: int) -> bool:
    """Return whether a side has more than `max_length` tokens. An example with few bytes need not be encoded."""
    most_bytes = max(len(example.source_with_fields.encode()), len(example.target.encode()))
    return most_bytes + _MOST_ADDED_TOKENS > max_length and dataset.count_tokens(example, tokenizer) > max_length


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
