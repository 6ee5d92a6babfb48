"""A corpus on disk.

corpus.json      the manifest
examples.jsonl   a record a line: its named fields, and its line in the user's files
offsets.bin      where each record starts, as little-endian 64-bit integers
"""

import json
import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tolmach.ml.errors import InputError
from tolmach.ml.folders import atomic_folder

FORMAT_VERSION = 1
RECORDS = "examples.jsonl"
_OFFSET = struct.Struct("<Q")


class Example(NamedTuple):
    line: int
    source: str
    target: str
    other_targets: tuple[str, ...] = ()  # further references, for scoring

    @property
    def references(self) -> tuple[str, ...]:
        return self.target, *self.other_targets


class Languages(BaseModel):
    source: str
    target: str


class CorpusManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["parallel"] = "parallel"
    languages: Languages
    size: int


class Corpus:
    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / "corpus.json").read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError("This corpus was stored by a newer release of Tolmach. Upgrade to read it.")
        self.folder = folder
        self.manifest = CorpusManifest.model_validate(manifest)

    @classmethod
    def write(cls, folder: Path, examples: Iterable[Example], languages: Languages) -> "Corpus":
        with (
            atomic_folder(folder) as draft,
            (draft / RECORDS).open("wb") as records,
            (draft / "offsets.bin").open("wb") as offsets,
        ):
            size = position = 0
            for example in examples:
                offsets.write(_OFFSET.pack(position))
                fields = {name: value for name, value in example._asdict().items() if value != ()}
                position += records.write(json.dumps(fields, ensure_ascii=False).encode() + b"\n")
                size += 1
            (draft / "corpus.json").write_text(CorpusManifest(languages=languages, size=size).model_dump_json())
        return cls(folder)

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
            for record in islice(records, count):
                fields = json.loads(record)
                other_targets = tuple(fields.pop("other_targets", ()))
                yield Example(**fields, other_targets=other_targets)
