"""From stored corpora to what a model trains and validates on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.encoded import EncodedCorpus, IdPair
from tolmach.ml.data.batches.multilingual import MultilingualSettings
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import source_key
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.inference.options import LENGTH_SLACK

VOCABULARY_PAIRS = 200_000  # spread over the corpus. Learning holds them in memory several times over.
_MAX_LEARNED_VALID_PAIRS = 400


@dataclass(frozen=True)
class Part:
    name: str
    corpus: Corpus  # in the direction in which it is read
    tag: int | None = None  # the reserved id that goes before each of its sources
    language: int | None = None  # the one that follows that, for a multilingual model

    @classmethod
    def of(
        cls, name: str, corpus: Corpus, direction: LanguagePair, multilingual: MultilingualSettings | None
    ) -> "Part":
        corpus = corpus.with_direction(direction, name) if direction.source else corpus.as_targets(direction.target)
        return cls(name, corpus, language=multilingual.token(direction) if multilingual else None)

    def encode(self, example: Example, tokenizer: Tokenizer) -> IdPair:
        marks = [token for token in (self.tag, self.language) if token is not None]
        return marks + tokenizer.encode(example.source, example.fields), tokenizer.encode_target(example.target)

    def subset(self, numbers: Iterable[int], heartbeat: Callable[[], None]) -> "Subset":
        examples = list[Example]()
        for number in numbers:
            heartbeat()
            examples += self.corpus.read(number, 1)
        return Subset(self, examples)


class Subset(NamedTuple):
    """Examples of a part, in memory."""

    part: Part
    examples: list[Example]

    def within(self, max_length: int, tokenizer: Tokenizer) -> "Subset":
        """Return those that have at most so many tokens on each side."""
        fitting = [pair for pair in self.examples if max(map(len, self.part.encode(pair, tokenizer))) <= max_length]
        return Subset(self.part, fitting)

    def encoded(self, tokenizer: Tokenizer) -> Iterator[IdPair]:
        return (self.part.encode(example, tokenizer) for example in self.examples)


@dataclass(frozen=True)
class ValidSet:
    name: str  # of its corpus
    direction: LanguagePair
    examples: list[Example]
    folder: str  # of its ids, within the encoded data
    of_base: bool = False  # True for the validation pairs of a tuning's base, which steer nothing


def held_out_numbers(size: int, count: int, seed: int) -> list[int]:
    """Return the places of the pairs that a run holds out of a corpus."""
    return sorted(np.random.default_rng(seed).choice(size, count, replace=False).tolist())


class Split:
    """The training and validation examples. The latter may be held out of each direction's first corpus.

    With neither a validation corpus nor pairs to hold out, a run validates on some of the pairs that it trains on.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        valid: Sequence[Subset],
        held_out_pairs: int,
        seed: int,
        heartbeat: Callable[[], None],
    ) -> None:
        self.parts, self.valid, self._pulse = parts, list(valid), heartbeat
        self.validates_on_training_pairs = not (valid or held_out_pairs)
        self._held_out: dict[str, set[int]] = {}  # by name, because a corpus may be listed twice
        for part in () if valid else parts:
            if not self.valid_for(part):
                size = len(part.corpus)
                numbers = held_out_numbers(size, held_out_pairs or min(size, _MAX_LEARNED_VALID_PAIRS), seed)
                self._held_out[part.name] = set(numbers) if held_out_pairs else set()
                self.valid.append(replace(part, tag=None).subset(numbers, heartbeat))
        self.train_size = sum(len(part.corpus) - len(self._held_out.get(part.name, ())) for part in parts)

    def valid_for(self, part: Part) -> list[Example]:
        """Those of its direction."""
        return next((own for valid, own in self.valid if valid.corpus.languages.same_as(part.corpus.languages)), [])

    def learned_keys(self, keys: set[str], direction: LanguagePair | None = None) -> set[str]:
        """Return those of the `source_key`s that a training pair has, in any direction or in this one."""
        counted = [direction is None or part.corpus.languages.same_as(direction) for part in self.parts]
        return {key for number, example in self.train() if counted[number] and (key := source_key(example)) in keys}

    def train(self) -> Iterator[tuple[int, Example]]:
        """Each with the number of its part."""
        for number, part in enumerate(self.parts):
            held_out = self._held_out.get(part.name, ())
            for n, example in enumerate(part.corpus):
                self._pulse()
                if n not in held_out:
                    yield number, example

    def vocabulary_examples(self) -> list[Example]:
        return [example for _, example in islice(self.train(), 0, None, self.train_size // VOCABULARY_PAIRS + 1)]


@dataclass(frozen=True)
class EncodedSplit:
    train: EncodedCorpus
    part_sizes: list[int]  # the split's own parts, and then any that are replayed
    valid: list[tuple[ValidSet, EncodedCorpus]]

    @classmethod
    def write(
        cls,
        folder: Path,
        split: Split,
        tokenizer: Tokenizer,
        max_length: int,
        replayed: Sequence[Subset] = (),
        base_valid: Sequence[Subset] = (),
    ) -> "EncodedSplit":
        """Leaves out the split's training pairs over `max_length`, and validation pairs that no model could read."""
        sizes, readable = [0] * len(split.parts), tokenizer.max_source_tokens
        max_length = min(max_length, readable)

        def training_pairs() -> Iterator[IdPair]:
            for number, example in split.train():
                if max(map(len, pair := split.parts[number].encode(example, tokenizer))) <= max_length:
                    sizes[number] += 1
                    yield pair
            for subset in replayed:
                sizes.append(len(subset.examples))
                yield from subset.encoded(tokenizer)

        EncodedCorpus.write(folder / "train", training_pairs())
        if 0 in sizes:
            raise InputError(
                f"Every training pair of {split.parts[sizes.index(0)].name!r} is longer than training.max_length, "
                f"{max_length} tokens. Raise it, or split the text into sentences."
            )
        own_valid = [subset.within(readable, tokenizer) for subset in split.valid]
        if not all(subset.examples for subset in own_valid):
            raise InputError(
                f"Every validation pair is longer than {readable:,} tokens. Split the text into sentences."
            )
        valid = []
        for number, subset in enumerate([*own_valid, *base_valid]):
            part, of_base = subset.part, number >= len(own_valid)
            valid.append(ValidSet(part.name, part.corpus.languages, subset.examples, f"valid-{number}", of_base))
            EncodedCorpus.write(folder / valid[-1].folder, subset.encoded(tokenizer))
        return cls.open(folder, sizes, valid)

    @classmethod
    def open(cls, folder: Path, part_sizes: list[int], valid: list[ValidSet]) -> "EncodedSplit":
        encoded = [(own, EncodedCorpus(folder / own.folder)) for own in valid]
        return cls(EncodedCorpus(folder / "train"), part_sizes, encoded)

    def pairs_of_part(self, number: int) -> range:
        return range(start := sum(self.part_sizes[:number]), start + self.part_sizes[number])

    def longest_source(self) -> int:
        """But for one in a thousand."""
        return int(np.quantile(self.train.lengths[:, 0], 0.999))

    def length_ratio(self) -> float:
        """The smallest ratio whose length bound 99.9% of the training targets fit."""
        source, target = self.train.lengths.T
        return float(np.quantile((target - LENGTH_SLACK) / source, 0.999, overwrite_input=True))
