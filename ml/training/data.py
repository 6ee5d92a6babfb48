"""From stored corpora to what a translation model trains and validates on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tolmach.ml.corpora.stored import Corpus, Example
from tolmach.ml.errors import InputError
from tolmach.ml.search.options import LENGTH_SLACK
from tolmach.ml.text.encoded import EncodedCorpus, IdPair
from tolmach.ml.text.symbols import MAX_SOURCE_TOKENS
from tolmach.ml.text.tokenizer import Tokenizer

VOCABULARY_PAIRS = 200_000  # spread over the corpus. Learning holds them in memory several times over.


class Split:
    """The training and validation examples, of which the latter may be held out of the same corpus."""

    def __init__(
        self, train: Corpus, valid: Corpus | None, held_out_pairs: int, seed: int, pulse: Callable[[], None]
    ) -> None:
        self._corpus = train
        self._pulse = pulse
        self._held_out = set(np.random.default_rng(seed).choice(len(train), held_out_pairs, replace=False).tolist())
        self.train_size = len(train) - held_out_pairs
        self.valid = list(valid) if valid else [next(train.read(n, 1)) for n in sorted(self._held_out)]

    def train(self) -> Iterator[Example]:
        for n, example in enumerate(self._corpus):
            self._pulse()
            if n not in self._held_out:
                yield example

    def vocabulary_texts(self) -> Iterator[str]:
        for example in islice(self.train(), 0, None, self.train_size // VOCABULARY_PAIRS + 1):
            yield from (example.source, example.target)


@dataclass(frozen=True)
class EncodedSplit:
    train: EncodedCorpus
    valid: EncodedCorpus
    valid_examples: list[Example]

    @classmethod
    def write(cls, folder: Path, split: Split, tokenizer: Tokenizer, max_length: int) -> "EncodedSplit":
        """Leaves out training pairs over `max_length`, and validation pairs that no model could read."""

        def encode(example: Example) -> IdPair:
            return tokenizer.encode(example.source), tokenizer.encode(example.target)

        pairs = (pair for pair in map(encode, split.train()) if max(map(len, pair)) <= max_length)
        if len(EncodedCorpus.write(folder / "train", pairs)) == 0:
            raise InputError(
                f"Every training pair is longer than training.max_length, {max_length} tokens. "
                "Raise it, or split the text into sentences."
            )
        examples = [example for example in split.valid if max(map(len, encode(example))) <= MAX_SOURCE_TOKENS]
        if not examples:
            raise InputError(
                f"Every validation pair is longer than {MAX_SOURCE_TOKENS:,} tokens. Split the text into sentences."
            )
        EncodedCorpus.write(folder / "valid", map(encode, examples))
        return cls.open(folder, examples)

    @classmethod
    def open(cls, folder: Path, valid_examples: list[Example]) -> "EncodedSplit":
        return cls(EncodedCorpus(folder / "train"), EncodedCorpus(folder / "valid"), valid_examples)

    def length_ratio(self) -> float:
        """The smallest ratio whose length bound 99.9% of the training targets fit."""
        source, target = self.train.lengths.T
        return float(np.quantile((target - LENGTH_SLACK) / source, 0.999, overwrite_input=True))
