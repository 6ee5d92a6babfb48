"""Reading the entries of a translation memory from a user's files, or from a stored corpus.

Nothing is cleaned. Unlike a corpus, a memory keeps inline codes, contexts, authors and times, and every plural form.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import closeness, fits
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS
from tolmach.ml.core.memory_entries import SignedEntry, SourcedEntry
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.options import ImportOptions, ReadingOptions
from tolmach.ml.data.corpora.reader import CorpusReader
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.tables.rows import ParsedTable, Row

_CONTEXT_HEADINGS = ("context", "msgctxt", "key", "resname")
_MAX_AUTHOR_CHARACTERS = 255
_EARLIEST_TIME = datetime(1970, 1, 2, tzinfo=UTC)  # tools write an earlier one where they know none


class MemoryReader(CorpusReader):
    """Reads files of any format that holds both languages, or a file for each. `report` says what was left out."""

    def __init__(
        self,
        files: Sequence[TextFile],
        languages: LanguagePair,
        limits: FileLimits,
        options: ReadingOptions | None = None,
    ) -> None:
        """Unpack the files and detect their formats. `languages` are the memory's."""
        if options and options.format == "images":
            raise InputError("A memory holds text, and no images. Leave out the format.")
        super().__init__(files, languages, limits, ImportOptions(**options.model_dump() if options else {}))
        for request in self.requests:
            request.for_memory = True

    def entries(self) -> Iterator[SignedEntry]:
        """Yield the entries in the order of the files. Raise `InputError` at the end if there were none."""
        is_empty = True
        for entry in _entries(self.examples(), self.report):
            is_header = entry.source.lower() in _CONTEXT_HEADINGS and fits(entry.target, self.languages.target)
            if is_empty and is_header:
                raise InputError(
                    f"{self.requests[0].name} has the columns {entry.source} and {entry.target}, but none for "
                    f"{self.languages.source}. Give a file with the source texts beside their translations."
                )
            is_empty = False
            yield entry
        if is_empty:
            names = join_choices([request.name for request in self.requests])
            raise InputError(
                f"There is no finished translation from {self.languages} in {names} "
                f"({self.report.describe_left_out()}). Give a file that is translated."
            )

    def parse(self, request: ReadRequest) -> ParsedCorpus:
        """Parse a file, with the contexts of a table. Refuse one that says that it has other languages."""
        parsed = super().parse(request)
        if parsed.fields:
            raise InputError(f"{request.name} has source fields, which a memory cannot hold. Name its `columns`.")
        source, target = parsed.declared.source, parsed.declared.target
        if (source and not closeness(source, self.languages.source)) or (
            target and not fits(target, self.languages.target)
        ):
            raise InputError(
                f"{request.name} declares {source or self.languages.source} to {target or self.languages.target}, but "
                f"the memory is {self.languages}. Fill another memory with it."
            )
        if not isinstance(parsed, ParsedTable):
            return parsed
        headings = [heading.strip().lower() for heading in parsed.headings()]
        positions = [headings.index(heading) for heading in _CONTEXT_HEADINGS if heading in headings]
        positions = [position for position in positions if position not in parsed.positions[:2]]
        if not positions:
            return parsed
        second_pass = super().parse(replace(request, report=ImportReport(format=request.report.format)))
        assert isinstance(second_pass, ParsedTable)
        return replace(parsed, examples=_with_contexts(parsed.examples, second_pass.cells(positions[:1])))


@dataclass
class MemorySources:
    """The corpora and the files of one import. `report` is complete once `entries` has ended."""

    corpora: Mapping[str, Corpus]  # by their ids, and in the memory's direction
    files: Sequence[TextFile]
    languages: LanguagePair
    limits: FileLimits
    options: ReadingOptions | None = None
    report: ImportReport = field(default_factory=ImportReport)

    def entries(self) -> Iterator[SourcedEntry]:
        """Yield the entries of the corpora and then those of the files, always in the same order."""
        for corpus_id, corpus in self.corpora.items():
            self.report.lines += len(corpus)
            for entry in _entries(corpus, self.report):
                yield SourcedEntry(corpus_id, entry)
        if self.files:
            reader = MemoryReader(self.files, self.languages, self.limits, self.options)
            for entry in reader.entries():
                yield SourcedEntry(None, entry)
            self.report.add(reader.report, lines_before=0)
            self.report.format = reader.report.format


def corpus_in_direction(corpus: Corpus, languages: LanguagePair, name: str) -> Corpus:
    """Return a corpus as a memory of these languages reads it, or raise `InputError` if it cannot fill one."""
    manifest = corpus.manifest
    manifest.require_text(name)
    if manifest.fields:
        raise InputError(f"{name!r} has source fields, which a memory cannot hold. Name another corpus.")
    if not (manifest.languages.fits(languages) or manifest.languages.fits(languages.reversed())):
        raise InputError(f"{name!r} is {manifest.languages}, but the memory is {languages}. Name another corpus.")
    return corpus.with_direction(languages, name)


def _entries(examples: Iterable[Example], report: ImportReport) -> Iterator[SignedEntry]:
    for example in examples:
        annotations = example.annotations
        texts = example.source, example.target, annotations.get("context", "")
        if max(map(len, texts)) > MAX_ENTRY_CHARACTERS:
            report.skip("too_long", example.line)
        elif not (example.source.strip() and example.target.strip()):
            report.drop_blank(example.line)
        else:
            author = " ".join(annotations.get("author", "").split())[:_MAX_AUTHOR_CHARACTERS]
            yield SignedEntry(*texts, author, _parse_time(annotations.get("time", "")))


def _with_contexts(examples: Iterator[Example], contexts: Iterator[Row]) -> Iterator[Example]:
    """Yield each example with the context of its line. Both come in the order of their lines."""
    row = Row(0, [""])
    for example in examples:
        while row.line < example.line:
            row = next(contexts, Row(example.line, [""]))
        yield example._replace(annotations={"context": row.cells[0].strip() if row.line == example.line else ""})


def _parse_time(text: str) -> datetime | None:
    """Return a time in any form of ISO 8601, which is in UTC unless it says otherwise, or None if it is none."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return max(moment, _EARLIEST_TIME)
