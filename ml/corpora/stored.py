"""A corpus on disk.

corpus.json      the manifest
examples.jsonl   a record a line: its named fields, and its line in the user's files
offsets.bin      where each record starts, as little-endian 64-bit integers
"""

import copy
import json
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tolmach.ml.core.language_tags import Closeness, closeness, fits
from tolmach.ml.corpora.images import ImageFacts
from tolmach.ml.errors import InputError
from tolmach.ml.folders import atomic_folder

FORMAT_VERSION = 1
MANIFEST = "corpus.json"
RECORDS = "examples.jsonl"
_OFFSET = struct.Struct("<Q")


class Example(NamedTuple):
    line: int
    source: str
    target: str
    other_targets: tuple[str, ...] = ()  # further references, for scoring
    fields: Mapping[str, str] = {}  # further parts of the source, such as a lemma's tags, by name

    @property
    def given(self) -> str:
        """All that a model is given, as one text."""
        return " | ".join([self.source, *self.fields.values()])

    @property
    def references(self) -> tuple[str, ...]:
        return self.target, *self.other_targets

    def reversed(self) -> "Example":
        if self.fields:
            raise InputError(
                f"Line {self.line:,} has source fields ({', '.join(self.fields)}), so it cannot be turned round. "
                "Use a corpus without fields."
            )
        return Example(self.line, self.target, self.source)


class Languages(BaseModel):
    source: str  # empty for a language model, and the text that it learns from
    target: str  # empty for monolingual text

    def __str__(self) -> str:
        if self == IMAGES:
            return "images"
        parallel = self.source and self.target
        return f"{self.source} to {self.target}" if parallel else f"monolingual {self.source or self.target}"

    def reversed(self) -> "Languages":
        return Languages(source=self.target, target=self.source)

    def same_as(self, other: "Languages") -> bool:
        """Return whether both have the very same tags, however they spell them."""
        return closeness(self.source, other.source) == closeness(self.target, other.target) == Closeness.EXACT

    def closeness_to(self, other: "Languages") -> int:
        """Return how well the tags match side by side, or 0 if the one's text cannot stand for the other's.

        Two varieties of one language are kept apart: `en` to `en-GB` is not `en-GB` to `en`, nor `en` to `en`.
        """
        forwards, backwards = self._closeness_of_sides(other), self.reversed()._closeness_of_sides(other)
        has_no_direction = self.same_as(self.reversed()) and other.same_as(other.reversed())
        return forwards if forwards > backwards or has_no_direction else 0

    def _closeness_of_sides(self, other: "Languages") -> int:
        source, target = closeness(self.source, other.source), closeness(self.target, other.target)
        return source * target if min(source, target) >= Closeness.BROADER else 0

    def fits(self, other: "Languages") -> bool:
        """Return whether the one's text can stand for the other's as it lies: `de-DE` to `en` fits `de` to `en-US`."""
        return self.closeness_to(other) > 0

    def closest(self, candidates: Iterable["Languages"]) -> "Languages | None":
        """Return the candidate that fits best, or None if none fits or two different ones fit equally well."""
        fitting = [candidate for candidate in candidates if self.fits(candidate)]
        best = max(fitting, key=self.closeness_to, default=None)
        if best is None:
            return None
        equals = [candidate for candidate in fitting if self.closeness_to(candidate) == self.closeness_to(best)]
        return best if all(map(best.same_as, equals)) else None

    def has_side(self, language: str) -> bool:
        return fits(language, self.source) or fits(language, self.target)

    def require_either_way(self, wanted: "Languages", name: str) -> None:
        """Of a corpus."""
        self._require_text(name)
        if not self.target:
            raise InputError(f"{name!r} is {self}, so it has no translations. A `translate` job can give it some.")
        if not (self.fits(wanted) or self.fits(wanted.reversed())):
            raise InputError(f"{name!r} is {self}, but the job is {wanted}. Name a corpus of those languages.")

    def require_side(self, language: str, name: str) -> None:
        self._require_text(name)
        if not self.has_side(language):
            raise InputError(f"{name!r} is {self}, but the model reads {language}. Name text in that language.")

    def _require_text(self, name: str) -> None:
        if self == IMAGES:
            raise InputError(f"{name!r} holds images, which only the families wolf and pixelcnn read. Name text.")


IMAGES = Languages(source="", target="")  # have none


class CorpusManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["parallel", "monolingual", "images"] = "parallel"
    languages: Languages
    size: int
    references: int = 1  # the most that an example has
    fields: list[str] = []  # the names of the further source fields
    lines: int | None = None  # of the files that it was imported from
    tag: str | None = None  # that its sources get in training
    images: ImageFacts | None = None

    def require_images(self, name: str) -> ImageFacts:
        if self.images is None:
            raise InputError(f"{name!r} is {self.languages}, and holds no images. Name a corpus of those.")
        return self.images


def write_records(folder: Path, examples: Iterable[Example], languages: Languages) -> CorpusManifest:
    size, position, references, fields = 0, 0, 1, dict[str, str]()
    with (folder / RECORDS).open("wb") as records, (folder / "offsets.bin").open("wb") as offsets:
        for example in examples:
            offsets.write(_OFFSET.pack(position))
            record = {name: value for name, value in example._asdict().items() if value not in ((), {})}
            fields |= example.fields
            position += records.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
            size += 1
            references = max(references, 1 + len(example.other_targets))
    kind: Literal["parallel", "monolingual"] = "parallel" if languages.target else "monolingual"
    return CorpusManifest(kind=kind, languages=languages, size=size, references=references, fields=list(fields))


class Corpus:
    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError("This corpus was stored by a newer release of Tolmach. Upgrade to read it.")
        self.folder = folder
        self.manifest = CorpusManifest.model_validate(manifest)
        self.languages = self.manifest.languages  # a view has those that it was asked for
        self._backwards = self._targets_alone = False

    @classmethod
    def write(
        cls,
        folder: Path,
        examples: Iterable[Example],
        languages: Languages,
        tag: str | None = None,
        lines: Callable[[], int] | None = None,
    ) -> "Corpus":
        with atomic_folder(folder) as draft:
            manifest = write_records(draft, examples, languages)
            manifest = manifest.model_copy(update={"tag": tag, "lines": lines() if lines else None})
            (draft / MANIFEST).write_text(manifest.model_dump_json())
        return cls(folder)

    @property
    def own_tag(self) -> str | None:
        """It says what the sources are like, so it does not hold for the other direction."""
        return None if self._backwards or self._targets_alone else self.manifest.tag

    def facing(self, languages: Languages, name: str) -> "Corpus":
        """Return the corpus in this direction, and under these tags."""
        stored = self.manifest.languages
        stored.require_either_way(languages, name)
        return self._view(languages, not stored.fits(languages), name)

    def starting_in(self, language: str, name: str) -> "Corpus":
        """Return the corpus with the side that is closest to this language as its source."""
        stored = self.manifest.languages
        stored.require_side(language, name)
        backwards = closeness(language, stored.target) > closeness(language, stored.source)
        return self._view(stored.reversed() if backwards else stored, backwards, name)

    def _view(self, languages: Languages, backwards: bool, name: str) -> "Corpus":
        if backwards and self.manifest.fields:
            raise InputError(
                f"{name!r} is {self.languages} and has source fields ({', '.join(self.manifest.fields)}), so it cannot "
                f"be turned round to start in {languages.source}. Add its file again in that direction."
            )
        view = copy.copy(self)
        view.languages, view._backwards = languages, backwards
        return view

    def as_targets(self, language: str) -> "Corpus":
        """Its text in this language, which it must have, with empty sources: what a language model learns from."""
        stored, view = self.manifest.languages, copy.copy(self)
        view.languages, view._targets_alone = Languages(source="", target=language), True
        view._backwards = closeness(language, stored.source) > closeness(language, stored.target)
        return view

    def __len__(self) -> int:
        return self.manifest.size

    def __iter__(self) -> Iterator[Example]:
        return self.read(0, len(self))

    def read(self, start: int, count: int) -> Iterator[Example]:
        if start >= len(self):
            return
        with (self.folder / "offsets.bin").open("rb") as offsets:
            offsets.seek(start * _OFFSET.size)
            (position,) = _OFFSET.unpack(offsets.read(_OFFSET.size))
        with (self.folder / RECORDS).open("rb") as records:
            records.seek(position)
            for line in islice(records, count):
                record = json.loads(line)
                other_targets = tuple(record.pop("other_targets", ()))
                example = Example(**record, other_targets=other_targets)
                if self._targets_alone:
                    yield Example(example.line, "", example.source if self._backwards else example.target)
                else:
                    yield example.reversed() if self._backwards else example
