"""What the peers that train have in common. They all read the pieces of Tolmach's tokenizer."""

import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from comparison.datasets import Dataset, SplitName
from comparison.peers.environment import python_with
from comparison.processes import CommandResult, run
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import SubwordVocabulary

REPORT_EVERY = 10  # updates
BEAM_SIZE = 5
RATES = (1e-3, 2e-3, 4e-3)  # the learning rates to try


@dataclass(frozen=True)
class Setup:
    """The size of a model and how it is trained. The defaults are those of Tolmach's preset `tiny`."""

    width: int = 256
    feed_forward_width: int = 1024
    decoder_layers: int = 3
    pieces: int = 8000
    dropout: float = 0.1
    batch_tokens: int = 1750  # target tokens, without padding
    rate: float = 2e-3
    peer_options: Mapping[str, Any] = field(default_factory=dict)  # training options, by the peer's names


SMALL = Setup(width=128, feed_forward_width=512, decoder_layers=2, pieces=4000, dropout=0, batch_tokens=1000)


@dataclass(frozen=True)
class Pieces:
    """A dataset's files cut into subwords, with spaces between them."""

    folder: Path
    tokenizer: Tokenizer

    @classmethod
    def of(cls, dataset: Dataset, size: int, workshop: Path) -> "Pieces":
        """Learn a vocabulary of `size` and cut the dataset's files, unless an earlier run has."""
        folder = workshop / "pieces" / f"{dataset.name}-{size}"
        if (model := folder / "tokenizer.model").exists():
            return cls(folder, Tokenizer(model.read_bytes()))
        folder.mkdir(parents=True, exist_ok=True)
        tokenizer = Tokenizer(
            SubwordVocabulary.learn([*dataset.sources("train"), *dataset.lines("train", dataset.target)], size).proto
        )
        for split in dataset.stems:
            for side, language in (("source", dataset.source), ("target", dataset.target)):
                encoded = (tokenizer.encode(line)[:-1] for line in dataset.lines(split, language))
                text = "".join(" ".join(tokenizer.pieces[n] for n in ids) + "\n" for ids in encoded)
                (folder / f"{split}.{side}").write_text(text, encoding="utf-8")
        model.write_bytes(tokenizer.model)
        return cls(folder, tokenizer)

    def file(self, split: SplitName, side: str = "source") -> str:
        return str(self.folder / f"{split}.{side}")

    def target_tokens(self) -> int:
        """Return the target tokens in an epoch, with an end token for each sentence."""
        text = Path(self.file("train", "target")).read_text(encoding="utf-8")
        return text.count(" ") + 2 * text.count("\n")

    def vocabulary(self) -> list[str]:
        """Return the subwords, without the four special tokens, for which each peer has names of its own."""
        return [piece for piece in self.tokenizer.pieces[EOS + 1 :] if piece.split() == [piece]]

    def texts(self, output: Path) -> list[str]:
        """Return the lines of a peer's output file as plain text."""
        ids = {piece: n for n, piece in enumerate(self.tokenizer.pieces)}
        lines = output.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        return [self.tokenizer.decode([ids[piece] for piece in line.split(" ") if piece in ids]) for line in lines]


class PeerTrainer(ABC):
    """Trains one model with one peer, and translates with it."""

    name: ClassVar[str]
    installs: ClassVar[Sequence[Sequence[str]]]
    candidates: ClassVar[Sequence[Setup]]  # the settings that each get a short trial
    report: ClassVar[str]  # the pattern of the line that it logs every REPORT_EVERY updates

    def __init__(self, dataset: Dataset, setup: Setup, workshop: Path) -> None:
        self.setup = setup
        self.python = python_with(self.installs, workshop / "peers" / self.name.lower())
        self.pieces = Pieces.of(dataset, setup.pieces, workshop)
        self.folder = workshop / "runs" / self.name.lower()

    def train(self, updates: int) -> CommandResult:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        return run(self._training_command(updates), self.folder / "train.log")

    def translate(self, split: SplitName) -> list[str]:
        source, output = Path(self.pieces.file(split)), self.folder / f"output.{split}"
        run(self._translation_command(source, output), self.folder / "translate.log", source)
        return self.pieces.texts(output)

    def reports(self, finished: CommandResult) -> list[tuple[float, re.Match[str]]]:
        """Return each progress line of a training, with the seconds after which it came."""
        return [(seconds, match) for seconds, line in finished.lines if (match := re.search(self.report, line))]

    def _write(self, name: str, content: str | Mapping[str, Any]) -> Path:
        text = content if isinstance(content, str) else yaml.safe_dump(dict(content))
        (path := self.folder / name).write_text(text, encoding="utf-8")
        return path

    @abstractmethod
    def speeds(self, finished: CommandResult) -> list[float]:
        """Return the target tokens a second, without padding, for each report but the first."""

    @abstractmethod
    def _training_command(self, updates: int) -> list[str | Path]: ...

    @abstractmethod
    def _translation_command(self, source: Path, output: Path) -> list[str | Path]: ...
