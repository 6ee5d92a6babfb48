"""What the reader of every format is given, and what it gives back."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import InputFile
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.formats.language_names import is_reversed, languages_of_files


@dataclass
class ReadRequest:
    """One file to read, or several that are aligned with each other, and the report that the reader fills in."""

    files: list[InputFile]
    languages: LanguagePair  # as the user has named them; a side is empty if it is to be detected
    options: ImportOptions
    report: ImportReport
    is_table: bool = False  # whatever the file's name says
    for_memory: bool = False  # whether texts keep their inline codes and spelling, and examples get annotations
    _decoded: dict[InputFile, TextReader] = field(default_factory=dict)  # detecting an encoding takes a while

    @property
    def name(self) -> str:
        """What messages call the request: the name of its first file."""
        return self.files[0].name

    def for_file(self, file: InputFile) -> Self:
        """Return a request for one of the files alone, with a report of its own."""
        return replace(self, files=[file], report=ImportReport())

    def decoded(self, index: int = 0) -> TextReader:
        """Return one of the files as text."""
        file = self.files[index]
        if file not in self._decoded:
            self._decoded[file] = TextReader(file, self.options.encoding)
        return self._decoded[file]

    def all_decoded(self) -> list[TextReader]:
        """Return all the files as text."""
        return [self.decoded(index) for index in range(len(self.files))]


@dataclass(frozen=True)
class ParsedCorpus:
    """The examples that a reader finds, which are read lazily, and what the files say of their languages."""

    examples: Iterator[Example]  # those with a blank side too
    is_parallel: bool = True
    declared: LanguagePair = field(default_factory=NO_LANGUAGES.model_copy)  # within the files
    from_names: LanguagePair = field(default_factory=NO_LANGUAGES.model_copy)  # by the files' names
    usual_source: str = ""  # the source language by the custom of the format
    fields: Sequence[str] = ()  # the names of the further source fields

    def with_direction(self, requested: LanguagePair) -> Self:
        """Return the corpus with its sides swapped if the user has named its languages the other way round."""
        if not (self.is_parallel and is_reversed(requested, self.declared)):
            return self
        require_reversible(self.fields)
        return replace(self, examples=map(Example.reversed, self.examples), declared=self.declared.reversed())


def require_reversible(fields: Collection[str]) -> None:
    """Raise `InputError` if a file whose sides must be swapped has source fields, which belong to one side."""
    if fields:
        raise InputError(
            "The file declares its languages the other way round, but a corpus with source fields "
            f"({', '.join(fields)}) cannot be turned round. Swap the languages, or name the new source and target in "
            "`columns`."
        )


def example_with_references(line: int, source: str, references: Sequence[str]) -> Example:
    """Return an example without the blank references. The first of the others is its target."""
    target, *other_targets = [text for text in references if text.strip()] or [""]
    return Example(line, source, target, tuple(other_targets))


def languages_from_names(files: Sequence[InputFile]) -> LanguagePair:
    """Return the languages that the names of the first two files show. A side that they do not show is empty."""
    source, target, *_ = [*languages_of_files([file.bare_name for file in files]), ""]
    return LanguagePair(source=source, target=target)
