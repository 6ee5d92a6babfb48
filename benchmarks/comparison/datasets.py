"""The data that every system gets, and how its output is scored."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sacrebleu.metrics.bleu import BLEU

SplitName = Literal["train", "valid", "test"]

_MULTI30K: dict[SplitName, str] = {"train": "train", "valid": "val", "test": "test_2016_flickr"}


@dataclass(frozen=True)
class Dataset:
    """A parallel corpus with its three splits, and the tokenizer with which its BLEU is computed."""

    name: str
    source: str
    target: str
    stems: dict[SplitName, Path]  # the files, without their languages
    bleu_tokenizer: str = "13a"

    def lines(self, split: SplitName, language: str) -> list[str]:
        plain = Path(f"{self.stems[split]}.{language}")
        content = plain.read_bytes() if plain.exists() else gzip.decompress(Path(f"{plain}.gz").read_bytes())
        return content.decode().removesuffix("\n").split("\n")

    def sources(self, split: SplitName) -> list[str]:
        return self.lines(split, self.source)

    def bleu(self, split: SplitName, outputs: list[str]) -> float:
        metric = BLEU(tokenize=self.bleu_tokenizer, force=True)
        return round(float(metric.corpus_score(outputs, [self.lines(split, self.target)]).score), 2)


def captions(data: Path, source: str = "de", target: str = "en") -> Dataset:
    """Return Multi30k as plain text."""
    stems = {split: data / "multi30k/raw" / stem for split, stem in _MULTI30K.items()}
    return Dataset(f"captions-{source}-{target}", source, target, stems)


def tokenised_captions(data: Path) -> Dataset:
    """Return Multi30k as papers score it: in small letters, and cut at spaces alone."""
    stems = {split: data / "multi30k/tok" / f"{stem}.lc.norm.tok" for split, stem in _MULTI30K.items()}
    return Dataset("tokenised-en-de", "en", "de", stems, "none")


def tatoeba(data: Path) -> Dataset:
    folder = data / "tatoeba"
    return Dataset("tatoeba", "de", "en", {"train": folder / "train", "valid": folder / "dev", "test": folder / "test"})
