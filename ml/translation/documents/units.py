"""What documents of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.text.languages import closeness
from tolmach.ml.translation.markup.outline import outline
from tolmach.ml.translation.options import TextOptions

_BATCH_CHARACTERS, _BATCH_UNITS = 50_000, 2000


class Unit(NamedTuple):
    place: str  # for warnings
    text: str


class Document(ABC):
    options = TextOptions()

    def __init__(self, name: str) -> None:
        self.name = name
        self.units: list[Unit] = []  # that are to be translated
        self.declared = Languages(source="", target="")

    @abstractmethod
    def write(self, translations: Sequence[str], languages: Languages) -> bytes:
        """With one for each unit. The file is UTF-8."""

    def sample(self) -> list[str]:
        """Some of its text without markup, to tell its language by."""
        parts = (part for unit in self.units[:200] for part in outline(unit.text, self.options))
        return [part.text for part in parts if not isinstance(part, str) and part.text.strip()]

    def require_languages(self, languages: Languages) -> None:
        """Or its old translations and its new ones would be in two languages."""
        if self.declared.target and not closeness(self.declared.target, languages.target):
            raise InputError(
                f"{self.name} says that its translations are in {self.declared.target}, but the model writes "
                f"{languages.target}. Choose another model, or correct the file."
            )


def batches(units: Sequence[Unit]) -> Iterator[list[Unit]]:
    batch: list[Unit] = []
    size = 0
    for unit in units:
        batch.append(unit)
        if (size := size + len(unit.text)) >= _BATCH_CHARACTERS or len(batch) == _BATCH_UNITS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
