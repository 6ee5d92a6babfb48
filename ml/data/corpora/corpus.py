"""A corpus as it is stored, in a folder of three files.

corpus.json      the manifest
examples.jsonl   one record a line: an example's texts, and its line in the user's files
offsets.bin      where each record starts, as little-endian 64-bit integers
"""

import copy
import hashlib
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
_OFFSETS = "offsets.bin"
_OFFSET = struct.Struct("<Q")


class Example(NamedTuple):
    """A source with its translations. In monolingual text the target is empty."""

    line: int  # in the user's files
    source: str
    target: str
    other_targets: tuple[str, ...] = ()  # further references, for scoring
    fields: Mapping[str, str] = {}  # further parts of the source, such as a lemma's tags, by name
    annotations: Mapping[str, str] = {}  # `context`, `author` and `time`; read only for a memory, and never stored

    @property
    def source_with_fields(self) -> str:
        """The source and its further fields as one text, with ` | ` between them."""
        return " | ".join([self.source, *self.fields.values()])

    @property
    def references(self) -> tuple[str, ...]:
        """The target, and after it any further references."""
        return self.target, *self.other_targets

    def reversed(self) -> "Example":
        """Return the example with its sides swapped, and without further references. One with fields is refused."""
        if self.fields:
            raise InputError(
                f"Line {self.line:,} has source fields ({', '.join(self.fields)}), so it cannot be turned round. "
                "Use a corpus without fields."
            )
        return Example(self.line, self.target, self.source, annotations=self.annotations)


class CorpusManifest(BaseModel):
    """What a stored corpus holds, which is all that the checks of a recipe need to know of it."""

    format_version: int = FORMAT_VERSION
    kind: Literal["parallel", "monolingual", "images"] = "parallel"
    languages: LanguagePair  # monolingual text has only a source, and images have neither
    size: int  # in examples
    references: int = 1  # the most that an example has
    fields: list[str] = []  # the names of the further source fields
    lines: int | None = None  # of the plain text that it was imported from, blank ones included
    tag: str | None = None  # that its sources get in training
    memory_id: str | None = None  # of the translation memory from which a tuning has taken its pairs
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
        if not self.languages.has_side(language):
            raise InputError(
                f"{name!r} is {self.languages}, but the model reads {language}. Name text in that language."
            )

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
            raise InputError(f"{name!r} is {self.languages}, and holds no images. Name a corpus of images.")
        return self.images


def write_records(folder: Path, examples: Iterable[Example], languages: LanguagePair) -> CorpusManifest:
    """Write the examples and their offsets into a folder. Return their manifest, which the caller is to write."""
    size = position = 0
    num_references = 1
    fields: dict[str, str] = {}
    with (folder / RECORDS).open("wb") as records, (folder / _OFFSETS).open("wb") as offsets:
        for example in examples:
            offsets.write(_OFFSET.pack(position))
            record = {name: value for name, value in example._asdict().items() if value not in ((), {})}
            position += records.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
            size += 1
            num_references = max(num_references, len(example.references))
            fields |= example.fields
    kind: Literal["parallel", "monolingual"] = "parallel" if languages.target else "monolingual"
    return CorpusManifest(kind=kind, languages=languages, size=size, references=num_references, fields=list(fields))


def corpus_digest(folder: Path) -> str:
    """Return the SHA-256 of the examples of the corpus that is stored in this folder."""
    with (folder / RECORDS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Corpus:
    """A stored corpus, whose examples are read from the disk as they are asked for.

    `with_direction`, `starting_in` and `as_targets` return views of the same files, which change the examples as they
    are read. `languages` is that of the view, and `manifest` always that of the files.
    """

    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError("This corpus was stored by a newer release of Tolmach. Upgrade to read it.")
        self.folder = folder
        self.manifest = CorpusManifest.model_validate(manifest)
        self.languages = self.manifest.languages
        self._is_reversed = False
        self._has_only_targets = False

    @classmethod
    def write(
        cls,
        folder: Path,
        examples: Iterable[Example],
        languages: LanguagePair,
        tag: str | None = None,
        count_lines: Callable[[], int] | None = None,
    ) -> "Corpus":
        """Store examples as a new corpus, which appears whole or not at all.

        `count_lines` is called once the examples have been read, for the manifest's `lines`.
        """
        with atomic_folder(folder) as draft:
            manifest = write_records(draft, examples, languages)
            manifest = manifest.model_copy(update={"tag": tag, "lines": count_lines() if count_lines else None})
            (draft / MANIFEST).write_text(manifest.model_dump_json())
        return cls(folder)

    @property
    def source_tag(self) -> str | None:
        """The tag that the sources get in training, such as `back_translation`.

        It describes the stored sources, so it is None if the corpus is reversed or is read by `as_targets`.
        """
        return None if self._is_reversed or self._has_only_targets else self.manifest.tag

    def with_direction(self, languages: LanguagePair, name: str) -> "Corpus":
        """Return the corpus in this direction, and under these tags. Raise `InputError` if it has other languages."""
        self.manifest.require_parallel(languages, name)
        return self._view(languages, not self.manifest.languages.fits(languages), name)

    def starting_in(self, language: str, name: str) -> "Corpus":
        """Return the corpus with the side that is closest to this language as its source."""
        self.manifest.require_language(language, name)
        stored = self.manifest.languages
        is_reversed = closeness(language, stored.target) > closeness(language, stored.source)
        return self._view(stored.reversed() if is_reversed else stored, is_reversed, name)

    def as_targets(self, language: str) -> "Corpus":
        """Return the corpus as a language model reads it: its text in this language as targets, with empty sources."""
        stored = self.manifest.languages
        view = copy.copy(self)
        view.languages = LanguagePair(source="", target=language)
        view._has_only_targets = True
        view._is_reversed = closeness(language, stored.source) > closeness(language, stored.target)
        return view

    def _view(self, languages: LanguagePair, is_reversed: bool, name: str) -> "Corpus":
        if is_reversed and self.manifest.fields:
            raise InputError(
                f"{name!r} is {self.languages} and has source fields ({', '.join(self.manifest.fields)}), so it cannot "
                f"be turned round to start in {languages.source}. Add its file again in that direction."
            )
        view = copy.copy(self)
        view.languages = languages
        view._is_reversed = is_reversed
        return view

    def __len__(self) -> int:
        return self.manifest.size

    def __iter__(self) -> Iterator[Example]:
        return self.read(0, len(self))

    def read(self, start: int, count: int) -> Iterator[Example]:
        """Yield up to `count` examples from the index `start` on, without reading those before it."""
        if start >= len(self):
            return
        with (self.folder / _OFFSETS).open("rb") as offsets:
            offsets.seek(start * _OFFSET.size)
            (position,) = _OFFSET.unpack(offsets.read(_OFFSET.size))
        with (self.folder / RECORDS).open("rb") as records:
            records.seek(position)
            for line in islice(records, count):
                record = json.loads(line)
                other_targets = tuple(record.pop("other_targets", ()))
                example = Example(**record, other_targets=other_targets)
                if self._has_only_targets:
                    yield Example(example.line, "", example.source if self._is_reversed else example.target)
                else:
                    yield example.reversed() if self._is_reversed else example
