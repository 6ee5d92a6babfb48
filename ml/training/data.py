"""From stored corpora to what a translation model trains and validates on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tolmach.ml.corpora.stored import Corpus, Example
from tolmach.ml.errors import InputError
from tolmach.ml.search.options import LENGTH_SLACK
from tolmach.ml.text.encoded import EncodedCorpus, IdPair
from tolmach.ml.text.tokenizer import Tokenizer

VOCABULARY_PAIRS = 200_000  # spread over the corpus. Learning holds them in memory several times over.


@dataclass(frozen=True)
class Part:
    name: str
    corpus: Corpus
    tag: int | None = None  # the reserved id that goes before each of its sources


class Split:
    """The training and validation examples, of which the latter may be held out of the first training corpus."""

    def __init__(
        self, parts: Sequence[Part], valid: Corpus | None, held_out_pairs: int, seed: int, pulse: Callable[[], None]
    ) -> None:
        self.parts, first = parts, parts[0].corpus
        self._pulse = pulse
        self._held_out = set(np.random.default_rng(seed).choice(len(first), held_out_pairs, replace=False).tolist())
        self.train_size = sum(len(part.corpus) - held_out_pairs * (part.name == parts[0].name) for part in parts)
        self.valid = list(valid) if valid else [next(first.read(n, 1)) for n in sorted(self._held_out)]

    def train(self) -> Iterator[tuple[int, Example]]:
        """Each with the number of its part."""
        for number, part in enumerate(self.parts):
            held_out = self._held_out if part.name == self.parts[0].name else ()  # it may be listed twice
            for n, example in enumerate(part.corpus):
                self._pulse()
                if n not in held_out:
                    yield number, example

    def vocabulary_texts(self) -> Iterator[str]:
        for _, example in islice(self.train(), 0, None, self.train_size // VOCABULARY_PAIRS + 1):
            yield from (example.source, example.target)


@dataclass(frozen=True)
class EncodedSplit:
    train: EncodedCorpus
    part_sizes: list[int]
    valid: EncodedCorpus
    valid_examples: list[Example]

    @classmethod
    def write(cls, folder: Path, split: Split, tokenizer: Tokenizer, max_length: int) -> "EncodedSplit":
        """Leaves out training pairs over `max_length`, and validation pairs that no model could read."""
        sizes, readable = [0] * len(split.parts), tokenizer.max_source_tokens
        max_length = min(max_length, readable)

        def encode(example: Example, tag: int | None = None) -> IdPair:
            source = tokenizer.encode(example.source)
            return source if tag is None else [tag, *source], tokenizer.encode_target(example.target)

        def short_pairs() -> Iterator[IdPair]:
            for number, example in split.train():
                if max(map(len, pair := encode(example, split.parts[number].tag))) <= max_length:
                    sizes[number] += 1
                    yield pair

        EncodedCorpus.write(folder / "train", short_pairs())
        if 0 in sizes:
            raise InputError(
                f"Every training pair of {split.parts[sizes.index(0)].name!r} is longer than training.max_length, "
                f"{max_length} tokens. Raise it, or split the text into sentences."
            )
        examples = [example for example in split.valid if max(map(len, encode(example))) <= readable]
        if not examples:
            raise InputError(
                f"Every validation pair is longer than {readable:,} tokens. Split the text into sentences."
            )
        EncodedCorpus.write(folder / "valid", map(encode, examples))
        return cls.open(folder, sizes, examples)

    @classmethod
    def open(cls, folder: Path, part_sizes: list[int], valid_examples: list[Example]) -> "EncodedSplit":
        return cls(EncodedCorpus(folder / "train"), part_sizes, EncodedCorpus(folder / "valid"), valid_examples)

    def longest_source(self) -> int:
        """But for one in a thousand."""
        return int(np.quantile(self.train.lengths[:, 0], 0.999))

    def length_ratio(self) -> float:
        """The smallest ratio whose length bound 99.9% of the training targets fit."""
        source, target = self.train.lengths.T
        return float(np.quantile((target - LENGTH_SLACK) / source, 0.999, overwrite_input=True))
