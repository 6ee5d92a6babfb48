"""What every reader is given, and what it gives back."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import InputFile
from tolmach.ml.data.files.lines import DecodedFile
from tolmach.ml.data.formats import language_names


@dataclass
class ReadRequest:
    sources: list[InputFile]
    given: LanguagePair  # empty where the user has named none
    options: ImportOptions
    report: ImportReport
    is_table: bool = False  # whatever the file's name
    _texts: dict[InputFile, DecodedFile] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.sources[0].name

    def of(self, source: InputFile) -> "ReadRequest":
        """Return a request for one of the sources alone, with a report of its own."""
        return replace(self, sources=[source], report=ImportReport())

    def text(self, number: int = 0) -> DecodedFile:
        """Return one of the sources, decoded."""
        source = self.sources[number]
        if source not in self._texts:
            self._texts[source] = DecodedFile(source, self.options.encoding)
        return self._texts[source]

    def texts(self) -> list[DecodedFile]:
        return [self.text(number) for number in range(len(self.sources))]


@dataclass(frozen=True)
class ParsedCorpus:
    examples: Iterator[Example]  # those with a blank side too
    parallel: bool = True
    declared: LanguagePair = field(default_factory=NO_LANGUAGES.model_copy)  # within the files
    named: LanguagePair = field(default_factory=NO_LANGUAGES.model_copy)  # by the files' names
    usual_source: str = ""  # by the custom of the format
    fields: Sequence[str] = ()  # the names of the further source fields

    def with_direction(self, given: LanguagePair) -> "ParsedCorpus":
        """Turned round, if the user has named the file's languages the other way."""
        if not (self.parallel and language_names.is_reversed(given, self.declared)):
            return self
        require_turnable(self.fields)
        return replace(self, examples=map(Example.reversed, self.examples), declared=self.declared.reversed())


def require_turnable(fields: Collection[str]) -> None:
    if fields:
        raise InputError(
            "The file declares its languages the other way round, but a corpus with source fields "
            f"({', '.join(fields)}) cannot be turned round. Swap the languages, or name the new source and target in "
            "`columns`."
        )


def example(line: int, source: str, references: Sequence[str]) -> Example:
    """The first reference that has text is the target."""
    target, *others = [text for text in references if text.strip()] or [""]
    return Example(line, source, target, tuple(others))


def named_by(sources: Sequence[InputFile]) -> LanguagePair:
    source, target, *_ = [*language_names.languages_of_files([own.bare_name for own in sources]), ""]
    return LanguagePair(source=source, target=target)
