"""The data that every system gets, and how its output is scored."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sacrebleu.metrics.bleu import BLEU

Split = Literal["train", "valid", "test"]

_MULTI30K: dict[Split, str] = {"train": "train", "valid": "val", "test": "test_2016_flickr"}


@dataclass(frozen=True)
class Task:
    name: str
    source: str
    target: str
    stems: dict[Split, Path]  # the files, without their languages
    bleu_tokenizer: str = "13a"

    def lines(self, split: Split, language: str) -> list[str]:
        plain = Path(f"{self.stems[split]}.{language}")
        content = plain.read_bytes() if plain.exists() else gzip.decompress(Path(f"{plain}.gz").read_bytes())
        return content.decode().removesuffix("\n").split("\n")

    def sources(self, split: Split) -> list[str]:
        return self.lines(split, self.source)

    def bleu(self, split: Split, outputs: list[str]) -> float:
        metric = BLEU(tokenize=self.bleu_tokenizer, force=True)
        return round(float(metric.corpus_score(outputs, [self.lines(split, self.target)]).score), 2)


def captions(data: Path, source: str = "de", target: str = "en") -> Task:
    stems = {split: data / "multi30k/raw" / stem for split, stem in _MULTI30K.items()}
    return Task(f"captions-{source}-{target}", source, target, stems)


def tokenised_captions(data: Path) -> Task:
    """Papers score these files as they are: in small letters, and cut at spaces alone."""
    stems = {split: data / "multi30k/tok" / f"{stem}.lc.norm.tok" for split, stem in _MULTI30K.items()}
    return Task("tokenised-en-de", "en", "de", stems, "none")


def tatoeba(data: Path) -> Task:
    folder = data / "tatoeba"
    return Task("tatoeba", "de", "en", {"train": folder / "train", "valid": folder / "dev", "test": folder / "test"})
