"""From stored corpora to what a model trains and validates on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.errors import InputError
from tolmach.ml.search.options import LENGTH_SLACK
from tolmach.ml.text.encoded import EncodedCorpus, IdPair
from tolmach.ml.text.tokenizer import Tokenizer

VOCABULARY_PAIRS = 200_000  # spread over the corpus. Learning holds them in memory several times over.


@dataclass(frozen=True)
class Part:
    name: str
    corpus: Corpus  # in the direction in which it is read
    tag: int | None = None  # the reserved id that goes before each of its sources
    language: int | None = None  # the one that follows that, for a multilingual model

    def encode(self, example: Example, tokenizer: Tokenizer) -> IdPair:
        marks = [token for token in (self.tag, self.language) if token is not None]
        return marks + tokenizer.encode(example.source, example.fields), tokenizer.encode_target(example.target)


@dataclass(frozen=True)
class ValidSet:
    direction: Languages
    examples: list[Example]


class Split:
    """The training and validation examples. The latter may be held out of each direction's first corpus."""

    def __init__(
        self, parts: Sequence[Part], valid: Sequence[Part], held_out_pairs: int, seed: int, pulse: Callable[[], None]
    ) -> None:
        self.parts, self._pulse = parts, pulse
        self.valid = [(part, list(part.corpus)) for part in valid]
        self._held_out: dict[str, set[int]] = {}  # by name, because a corpus may be listed twice
        for part in parts if held_out_pairs else ():
            if not self.valid_for(part):
                chosen = np.random.default_rng(seed).choice(len(part.corpus), held_out_pairs, replace=False).tolist()
                self._held_out[part.name] = set(chosen)
                self.valid.append((replace(part, tag=None), [next(part.corpus.read(n, 1)) for n in sorted(chosen)]))
        self.train_size = sum(len(part.corpus) - len(self._held_out.get(part.name, ())) for part in parts)

    def valid_for(self, part: Part) -> list[Example]:
        """Those of its direction."""
        return next((own for valid, own in self.valid if valid.corpus.languages.same_as(part.corpus.languages)), [])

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
    part_sizes: list[int]
    valid: list[tuple[ValidSet, EncodedCorpus]]

    @classmethod
    def write(cls, folder: Path, split: Split, tokenizer: Tokenizer, max_length: int) -> "EncodedSplit":
        """Leaves out training pairs over `max_length`, and validation pairs that no model could read."""
        sizes, readable, valid = [0] * len(split.parts), tokenizer.max_source_tokens, list[ValidSet]()
        max_length = min(max_length, readable)

        def short_pairs() -> Iterator[IdPair]:
            for number, example in split.train():
                if max(map(len, pair := split.parts[number].encode(example, tokenizer))) <= max_length:
                    sizes[number] += 1
                    yield pair

        EncodedCorpus.write(folder / "train", short_pairs())
        if 0 in sizes:
            raise InputError(
                f"Every training pair of {split.parts[sizes.index(0)].name!r} is longer than training.max_length, "
                f"{max_length} tokens. Raise it, or split the text into sentences."
            )
        for number, (part, examples) in enumerate(split.valid):
            examples = [example for example in examples if max(map(len, part.encode(example, tokenizer))) <= readable]
            if not examples:
                raise InputError(
                    f"Every validation pair is longer than {readable:,} tokens. Split the text into sentences."
                )
            EncodedCorpus.write(folder / f"valid-{number}", (part.encode(example, tokenizer) for example in examples))
            valid.append(ValidSet(part.corpus.languages, examples))
        return cls.open(folder, sizes, valid)

    @classmethod
    def open(cls, folder: Path, part_sizes: list[int], valid: list[ValidSet]) -> "EncodedSplit":
        encoded = [(own, EncodedCorpus(folder / f"valid-{number}")) for number, own in enumerate(valid)]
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
