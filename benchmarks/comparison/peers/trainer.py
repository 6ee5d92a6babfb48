"""What the peers that train have in common. They all read the pieces of Tolmach's tokenizer."""

import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from comparison.peers.environment import python_with
from comparison.processes import Finished, run
from comparison.tasks import Split, Task
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import SubwordVocabulary

REPORT_EVERY = 10  # updates
BEAM_SIZE = 5
RATES = (1e-3, 2e-3, 4e-3)  # to try


@dataclass(frozen=True)
class Setup:
    """By default, Tolmach's `tiny`."""

    width: int = 256
    feed_forward_width: int = 1024
    decoder_layers: int = 3
    pieces: int = 8000
    dropout: float = 0.1
    batch_tokens: int = 1750  # real ones, of the target
    rate: float = 2e-3
    own: Mapping[str, Any] = field(default_factory=dict)  # training options, by the peer's names


SMALL = Setup(width=128, feed_forward_width=512, decoder_layers=2, pieces=4000, dropout=0, batch_tokens=1000)


@dataclass(frozen=True)
class Pieces:
    """A task's files, with spaces between the pieces."""

    folder: Path
    tokenizer: Tokenizer

    @classmethod
    def of(cls, task: Task, size: int, workshop: Path) -> "Pieces":
        folder = workshop / "pieces" / f"{task.name}-{size}"
        if (model := folder / "tokenizer.model").exists():
            return cls(folder, Tokenizer(model.read_bytes()))
        folder.mkdir(parents=True, exist_ok=True)
        tokenizer = Tokenizer(
            SubwordVocabulary.learn([*task.sources("train"), *task.lines("train", task.target)], size).proto
        )
        for split in task.stems:
            for side, language in (("source", task.source), ("target", task.target)):
                encoded = (tokenizer.encode(line)[:-1] for line in task.lines(split, language))
                text = "".join(" ".join(tokenizer.pieces[n] for n in ids) + "\n" for ids in encoded)
                (folder / f"{split}.{side}").write_text(text, encoding="utf-8")
        model.write_bytes(tokenizer.model)
        return cls(folder, tokenizer)

    def file(self, split: Split, side: str = "source") -> str:
        return str(self.folder / f"{split}.{side}")

    def target_tokens(self) -> int:
        """In an epoch, with an end for each sentence."""
        text = Path(self.file("train", "target")).read_text(encoding="utf-8")
        return text.count(" ") + 2 * text.count("\n")

    def vocabulary(self) -> list[str]:
        """Without the four that each peer has names of its own for."""
        return [piece for piece in self.tokenizer.pieces[EOS + 1 :] if piece.split() == [piece]]

    def texts(self, output: Path) -> list[str]:
        ids = {piece: n for n, piece in enumerate(self.tokenizer.pieces)}
        lines = output.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        return [self.tokenizer.decode([ids[piece] for piece in line.split(" ") if piece in ids]) for line in lines]


class PeerTrainer(ABC):
    """One model of one peer."""

    name: ClassVar[str]
    installs: ClassVar[Sequence[Sequence[str]]]
    candidates: ClassVar[Sequence[Setup]]  # for a trial of minutes

    def __init__(self, task: Task, setup: Setup, workshop: Path) -> None:
        self.setup = setup
        self.python = python_with(self.installs, workshop / "peers" / self.name.lower())
        self.pieces = Pieces.of(task, setup.pieces, workshop)
        self.folder = workshop / "runs" / self.name.lower()

    def train(self, updates: int) -> Finished:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        return run(self._training_command(updates), self.folder / "train.log")

    def translate(self, split: Split) -> list[str]:
        source, output = Path(self.pieces.file(split)), self.folder / f"output.{split}"
        run(self._translation_command(source, output), self.folder / "translate.log", source)
        return self.pieces.texts(output)

    def reports(self, finished: Finished) -> list[tuple[float, re.Match[str]]]:
        return [(seconds, found) for seconds, line in finished.lines if (found := re.search(self.report, line))]

    def _write(self, name: str, content: str | Mapping[str, Any]) -> Path:
        text = content if isinstance(content, str) else yaml.safe_dump(dict(content))
        (path := self.folder / name).write_text(text, encoding="utf-8")
        return path

    report: ClassVar[str]  # the pattern of the line that it logs every REPORT_EVERY updates

    @abstractmethod
    def speeds(self, finished: Finished) -> list[float]:
        """Real target tokens a second, for each report but the first."""

    @abstractmethod
    def _training_command(self, updates: int) -> list[str | Path]: ...

    @abstractmethod
    def _translation_command(self, source: Path, output: Path) -> list[str | Path]: ...
