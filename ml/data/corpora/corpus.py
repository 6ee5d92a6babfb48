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

from pydantic import BaseModel, computed_field

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness
from tolmach.ml.core.signature import Modality, ModelSignature
from tolmach.ml.data.images.shape import ImageFacts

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
    def source_with_fields(self) -> str:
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


class CorpusManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["parallel", "monolingual", "images"] = "parallel"
    languages: LanguagePair
    size: int
    references: int = 1  # the most that an example has
    fields: list[str] = []  # the names of the further source fields
    lines: int | None = None  # of the files that it was imported from
    tag: str | None = None  # that its sources get in training
    images: ImageFacts | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def modality(self) -> Modality:
        """Whether the corpus holds text or images."""
        return "image" if self.kind == "images" else "text"

    def require_text(self, name: str) -> None:
        """Raise `InputError` unless the corpus, which the user calls `name`, holds text."""
        if self.modality != "text":
            raise InputError(f"{name!r} holds images, which only a model of images reads. Name a corpus of text.")

    def require_parallel(self, direction: LanguagePair, name: str) -> None:
        """Raise `InputError` unless the corpus has translations in this direction or in the reverse one."""
        self.require_text(name)
        languages = self.languages
        if not languages.target:
            raise InputError(f"{name!r} is {languages}, so it has no translations. A `translate` job can give it some.")
        if not (languages.fits(direction) or languages.fits(direction.reversed())):
            raise InputError(f"{name!r} is {languages}, but the job is {direction}. Name a corpus of those languages.")

    def require_language(self, language: str, name: str) -> None:
        """Raise `InputError` unless the corpus has text in this language, on either side."""
        self.require_text(name)
        self.languages.require_side(language, name)

    def direction_for(self, signature: ModelSignature, name: str) -> LanguagePair:
        """Return the direction in which a model translates the corpus. Raise `InputError` if it cannot."""
        signature.require_translator("The model")
        self.require_text(name)
        if len(signature.directions) == 1:
            self.require_parallel(signature.directions[0], name)
        return signature.direction_of_corpus(self.languages, name)

    def require_images(self, name: str) -> ImageFacts:
        """Return the shape and labels of the corpus's images. Raise `InputError` if it holds text."""
        if self.images is None:
            raise InputError(f"{name!r} is {self.languages}, and holds no images. Name a corpus of those.")
        return self.images


def write_records(folder: Path, examples: Iterable[Example], languages: LanguagePair) -> CorpusManifest:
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
        languages: LanguagePair,
        tag: str | None = None,
        lines: Callable[[], int] | None = None,
    ) -> "Corpus":
        with atomic_folder(folder) as draft:
            manifest = write_records(draft, examples, languages)
            manifest = manifest.model_copy(update={"tag": tag, "lines": lines() if lines else None})
            (draft / MANIFEST).write_text(manifest.model_dump_json())
        return cls(folder)

    @property
    def source_tag(self) -> str | None:
        """It says what the sources are like, so it does not hold for the other direction."""
        return None if self._backwards or self._targets_alone else self.manifest.tag

    def with_direction(self, languages: LanguagePair, name: str) -> "Corpus":
        """Return the corpus in this direction, and under these tags."""
        stored = self.manifest.languages
        self.manifest.require_parallel(languages, name)
        return self._view(languages, not stored.fits(languages), name)

    def starting_in(self, language: str, name: str) -> "Corpus":
        """Return the corpus with the side that is closest to this language as its source."""
        stored = self.manifest.languages
        self.manifest.require_language(language, name)
        backwards = closeness(language, stored.target) > closeness(language, stored.source)
        return self._view(stored.reversed() if backwards else stored, backwards, name)

    def _view(self, languages: LanguagePair, backwards: bool, name: str) -> "Corpus":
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
        view.languages, view._targets_alone = LanguagePair(source="", target=language), True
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
