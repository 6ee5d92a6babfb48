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


def primary_language(tag: str) -> str:
    """`pt` of `pt-BR`, and `deu` of `deu_Latn`."""
    return tag.lower().replace("_", "-").partition("-")[0]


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
        """Language tags ignore case."""
        return str(self).lower() == str(other).lower()

    def require_either_way(self, wanted: "Languages", name: str) -> None:
        """Of a corpus."""
        self._require_text(name)
        if not self.target:
            raise InputError(f"{name!r} is {self}, so it has no translations. A `translate` job can give it some.")
        if not (self.same_as(wanted) or self.same_as(wanted.reversed())):
            raise InputError(f"{name!r} is {self}, but the job is {wanted}. Name a corpus of those languages.")

    def require_side(self, language: str, name: str) -> None:
        self._require_text(name)
        if language.lower() not in {self.source.lower(), self.target.lower()}:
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
    def languages(self) -> Languages:
        own = self.manifest.languages.reversed() if self._backwards else self.manifest.languages
        return Languages(source="", target=own.target) if self._targets_alone else own

    @property
    def own_tag(self) -> str | None:
        """It says what the sources are like, so it does not hold for the other direction."""
        return None if self._backwards or self._targets_alone else self.manifest.tag

    def facing(self, languages: Languages, name: str) -> "Corpus":
        """The corpus in this direction."""
        self.languages.require_either_way(languages, name)
        return self.starting_in(languages.source, name)

    def starting_in(self, language: str, name: str) -> "Corpus":
        """The corpus with this language as its source."""
        self.languages.require_side(language, name)
        view = copy.copy(self)
        view._backwards = language.lower() != self.manifest.languages.source.lower()
        if view._backwards and self.manifest.fields:
            raise InputError(
                f"{name!r} is {self.languages} and has source fields ({', '.join(self.manifest.fields)}), so it cannot "
                f"be turned round to start in {language}. Add its file again in that direction."
            )
        return view

    def as_targets(self, language: str) -> "Corpus":
        """Its text in this language, which it must have, with empty sources: what a language model learns from."""
        view = copy.copy(self)
        view._backwards, view._targets_alone = language.lower() != self.manifest.languages.target.lower(), True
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
