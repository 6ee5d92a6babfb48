"""From a user's files to pairs, in any format. Corpora and glossaries are both read here."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from tolmach.ml.core.language_tags import fits
from tolmach.ml.corpora import archives, tags
from tolmach.ml.corpora.formats.detection import READERS, plan_readings
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.identifying import language_of, seems_swapped
from tolmach.ml.corpora.limits import Limits
from tolmach.ml.corpora.lines import TextFile, composed
from tolmach.ml.corpora.options import ImportOptions
from tolmach.ml.corpora.report import FileReport, ImportReport, Origin
from tolmach.ml.corpora.stored import Example, Languages
from tolmach.ml.corpora.unpacking import Source
from tolmach.ml.errors import InputError

SAMPLED_EXAMPLES = 200  # that languages are told from
TABLE_FORMATS = {"tsv", "csv", "xlsx", "jsonl"}
# Beside other formats, the option would be ignored, and the user would believe that it had been obeyed.
_OPTION_FORMATS = {
    "separator": {"tsv", "csv"},
    "header": {"tsv", "csv", "xlsx"},
    "columns": TABLE_FORMATS,
    "fields": TABLE_FORMATS,
    "sheet": {"xlsx"},
    "resize": {"images"},
    "channels": {"images"},
}


class CorpusReader:
    """Reads files that are aligned with each other, or files that each hold both languages one after another.

    `languages` is settled once `examples` has yielded, and `report` is complete once it has ended.
    """

    def __init__(
        self,
        files: Sequence[TextFile],
        given: Languages,
        limits: Limits,
        options: ImportOptions,
        is_table: bool = False,
    ) -> None:
        """An empty language is to be detected. With `is_table`, plain text is never taken for one sentence a line."""
        uploads = [_unpacked(Source(file.path, file.name, limits), options, given) for file in files]
        # An archive with a file for each language is complete in itself.
        groups = uploads if any(len(members) > 1 for members in uploads) else [list(chain(*uploads))]
        requests = (Request(group, given, options, ImportReport(), is_table) for group in groups)
        self._requests = [planned for request in requests for planned in plan_readings(request)]
        _check_options(self._requests, options)
        self._first: Reading | None = None  # that has a pair
        self.languages = given
        self.declared = Languages(source="", target="")  # by that file
        self.report = ImportReport(format=self._requests[0].report.format)

    def examples(self) -> Iterator[Example]:
        """Yield each pair as it is written, but for those with a blank side. Lines run on from one file to the next."""
        lines_before = 0
        for request in self._requests:
            request.given, last_line = self.languages, 0
            for example in self._read(request):
                last_line = example.line
                yield example._replace(line=lines_before + last_line) if lines_before else example
            self.report.add(request.report, lines_before)
            lines_before += max(last_line, request.report.last_listed_line())

    def _read(self, request: Request) -> Iterator[Example]:
        reading = READERS[request.report.format](request)
        _report_files(request)
        examples = _checked_examples(reading, request)
        if not (sample := list(islice(examples, SAMPLED_EXAMPLES))):
            return iter(())
        if not reading.parallel and (request.given.target or len(self._requests) > 1):
            raise _monolingual(request)
        if self._first is None:
            self._first, self.declared = reading, reading.declared
            self.languages = _languages(request, reading, sample)
        else:
            self._check_agreement(request, reading, self._first)
        if not _is_to_be_turned(request, sample, self.languages):
            return chain(sample, examples)
        request.report.columns.reverse()
        request.report.warnings.append(
            f"The languages of {request.name} were swapped: its source is {self.languages.target}, and its target "
            f"{self.languages.source}. It has been turned round, to be {self.languages}."
        )
        return map(Example.reversed, chain(sample, examples))

    def _check_agreement(self, request: Request, reading: Reading, first: Reading) -> None:
        """Refuse a further file with other languages or source fields than the first."""
        for side in ("source", "target"):
            declared, wanted = getattr(reading.declared, side), getattr(self.languages, side)
            if declared and not (fits(declared, wanted) or fits(declared, getattr(first.declared, side))):
                raise InputError(
                    f"{request.name} declares its {side} as {declared}, but the corpus is {self.languages}. "
                    "Add it as a corpus of its own."
                )
        if list(reading.fields) != list(first.fields):
            raise InputError(f"{request.name} has other source fields than the files before it. Give `fields`.")


def _unpacked(source: Source, options: ImportOptions, given: Languages) -> list[Source]:
    if source.is_zip() and not archives.is_workbook(members := source.members()):
        return archives.corpus_members(source.name, members, options.members, given)
    if options.members:
        raise InputError(f"{source.name} is not a zip archive, so it has no `members`. Leave that out.")
    return [source]


def _check_options(requests: Sequence[Request], options: ImportOptions) -> None:
    formats = {request.report.format for request in requests}
    for option, having in _OPTION_FORMATS.items():
        if getattr(options, option) is not None and formats.isdisjoint(having):
            raise InputError(
                f"{requests[0].name} is read as {requests[0].report.format}, which has no `{option}`. "
                "Leave that out, or give `format`."
            )


def _report_files(request: Request) -> None:
    report = request.report
    for number, source in enumerate(request.sources):
        encoding = None if source.is_zip() else request.text(number).encoding
        report.files.append(FileReport(name=source.name, format=report.format, encoding=encoding and encoding.name))
        if encoding and encoding.guessed:
            report.warnings.append(
                f"{source.name} is not UTF-8, and was read as {encoding.name}. If its letters look wrong, "
                "add it again with its `encoding`."
            )


def _checked_examples(reading: Reading, request: Request) -> Iterator[Example]:
    report, limits, previous = request.report, request.sources[0].limits, 0
    for line, source, target, others, fields in reading.examples:
        if report.format in TABLE_FORMATS and not (source.strip() or target.strip()):
            report.skip("empty_row", line)
            continue
        report.lines += 1
        if not source.strip() or (reading.parallel and not target.strip()):
            report.drop_blank(line)
            continue
        if report.format != "text":  # escapes can spell what the lines themselves were checked for
            for text in (source, target, *others, *fields.values()):
                _check_text(text, f"The text at line {line:,} of {request.name}", limits)
        previous = max(line, previous + 1)  # a line names an example, even where XML has several on one
        yield Example(
            previous,
            composed(source),
            composed(target),
            tuple(map(composed, filter(str.strip, others))),
            {name: composed(text) if text.strip() else "" for name, text in fields.items()},
        )


def _check_text(text: str, where: str, limits: Limits) -> None:
    if len(text) > limits.line_characters:
        raise InputError(f"{where} has more than {limits.line_characters:,} characters. Split it into sentences.")
    if "\0" in text:
        raise InputError(f"{where} contains the NUL character. Remove it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{where} contains half of a UTF-16 surrogate pair. Write whole characters.") from None


def _monolingual(request: Request) -> InputError:
    if request.is_table:
        return InputError(
            f"{request.name} has only one column. Give a text and its translation in each row, or the `separator`."
        )
    advice = "Add the file with its translation, or leave the target language out."
    if request.report.format in {"text", "tsv", "csv"}:
        advice += " If it is a table, give its `separator`. If each file has one sentence a line, give the format text."
    return InputError(f"{request.name} has text in one language only. {advice}")


def _is_to_be_turned(request: Request, sample: Sequence[Example], languages: Languages) -> bool:
    """Return whether each side is clearly in the other's language, and nothing ties the sides to their places."""
    has_two_sides = not any(example.other_targets or example.fields for example in sample)
    return has_two_sides and not request.options.columns and seems_swapped(sample, languages)


def _languages(request: Request, reading: Reading, sample: list[Example]) -> Languages:
    report = request.report
    source, report.source_language_origin = _language("source", request, reading, [e.source for e in sample])
    if not reading.parallel:
        return Languages(source=source, target="")
    target, report.target_language_origin = _language("target", request, reading, [e.target for e in sample])
    return Languages(source=source, target=target)


def _language(side: str, request: Request, reading: Reading, texts: list[str]) -> tuple[str, Origin]:
    given, declared, named = (getattr(own, side) for own in (request.given, reading.declared, reading.named))
    declared = tags.tidy(declared)
    if given:
        if declared and not fits(given, declared):
            request.report.warnings.append(f"The file declares its {side} as {declared}, but it is stored as {given}.")
        elif named and not fits(given, named) and fits(named, request.given.reversed().model_dump()[side]):
            request.report.warnings.append(f"By its name, the {side} file is in {named}, but it is stored as {given}.")
        return given, "given"
    if declared:
        return declared, "declared"
    if named:
        return named, "file_name"
    if side == "source" and reading.usual_source:
        return reading.usual_source, "assumed"
    if found := language_of(texts):
        return found, "text"
    raise InputError(
        f"{request.name} does not name its {side} language, and the text does not show it clearly. "
        f"Give the {side} language."
    )
