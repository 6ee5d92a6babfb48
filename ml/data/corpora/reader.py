"""From a user's files to pairs, in any format. Corpora and glossaries are both read here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.language_check import is_surely_swapped, language_of
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import FileReport, ImportReport, Origin
from tolmach.ml.data.files.input_file import FileLimits, InputFile
from tolmach.ml.data.files.lines import TextFile, composed
from tolmach.ml.data.formats import archive_members, language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.detection import READERS, plan_readings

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
        given: LanguagePair,
        limits: FileLimits,
        options: ImportOptions,
        is_table: bool = False,
    ) -> None:
        """An empty language is to be detected. With `is_table`, plain text is never taken for one sentence a line."""
        uploads = [_unpacked(InputFile(file.path, file.name, limits), options, given) for file in files]
        # An archive with a file for each language is complete in itself.
        groups = uploads if any(len(members) > 1 for members in uploads) else [list(chain(*uploads))]
        requests = (ReadRequest(group, given, options, ImportReport(), is_table) for group in groups)
        self._requests = [planned for request in requests for planned in plan_readings(request)]
        _check_options(self._requests, options)
        self._first: ParsedCorpus | None = None  # that has a pair
        self.languages = given
        self.declared = LanguagePair(source="", target="")  # by that file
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

    def _read(self, request: ReadRequest) -> Iterator[Example]:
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
        if not _is_to_be_turned(request, reading, sample, self.languages):
            request.report.warnings += _name_warnings(request.given, reading.named)
            return chain(sample, examples)
        request.report.columns.reverse()
        request.report.warnings.append(
            f"The languages of {request.name} were swapped: its source is {self.languages.target}, and its target "
            f"{self.languages.source}. It has been turned round, to be {self.languages}."
        )
        return map(Example.reversed, chain(sample, examples))

    def _check_agreement(self, request: ReadRequest, reading: ParsedCorpus, first: ParsedCorpus) -> None:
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


def _unpacked(source: InputFile, options: ImportOptions, given: LanguagePair) -> list[InputFile]:
    if source.is_zip() and not archive_members.is_workbook(members := source.members()):
        return archive_members.corpus_members(source.name, members, options.members, given)
    if options.members:
        raise InputError(f"{source.name} is not a zip archive, so it has no `members`. Leave that out.")
    return [source]


def _check_options(requests: Sequence[ReadRequest], options: ImportOptions) -> None:
    formats = {request.report.format for request in requests}
    for option, having in _OPTION_FORMATS.items():
        if getattr(options, option) is not None and formats.isdisjoint(having):
            raise InputError(
                f"{requests[0].name} is read as {requests[0].report.format}, which has no `{option}`. "
                "Leave that out, or give `format`."
            )


def _report_files(request: ReadRequest) -> None:
    report = request.report
    for number, source in enumerate(request.sources):
        encoding = None if source.is_zip() else request.text(number).encoding
        report.files.append(FileReport(name=source.name, format=report.format, encoding=encoding and encoding.name))
        if encoding and encoding.guessed:
            report.warnings.append(
                f"{source.name} is not UTF-8, and was read as {encoding.name}. If its letters look wrong, "
                "add it again with its `encoding`. With utf-8, a damaged line is named."
            )


def _checked_examples(reading: ParsedCorpus, request: ReadRequest) -> Iterator[Example]:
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


def _check_text(text: str, where: str, limits: FileLimits) -> None:
    if len(text) > limits.line_characters:
        raise InputError(f"{where} has more than {limits.line_characters:,} characters. Split it into sentences.")
    if "\0" in text:
        raise InputError(f"{where} contains the NUL character. Remove it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{where} contains half of a UTF-16 surrogate pair. Write whole characters.") from None


def _monolingual(request: ReadRequest) -> InputError:
    if request.is_table:
        return InputError(
            f"{request.name} has only one column. Give a text and its translation in each row, or the `separator`."
        )
    advice = "Add the file with its translation, or leave the target language out."
    if request.report.format in {"text", "tsv", "csv"}:
        advice += " If it is a table, give its `separator`. If each file has one sentence a line, give the format text."
    return InputError(f"{request.name} has text in one language only. {advice}")


def _is_to_be_turned(
    request: ReadRequest, reading: ParsedCorpus, start: Sequence[Example], languages: LanguagePair
) -> bool:
    """Return whether the sides are in each other's language throughout, and nothing ties them to their places."""
    is_confirmed = any(
        fits(said.source, languages.source) or fits(said.target, languages.target)
        for said in (reading.declared, reading.named)
    )
    if is_confirmed or request.options.columns or reading.fields or not is_surely_swapped(start, languages):
        return False
    # Only the start may be swapped, as in files that were joined.
    again = replace(request, report=ImportReport(format=request.report.format))
    spread = _spread(_checked_examples(READERS[again.report.format](again), again))
    return not any(example.other_targets for example in spread) and is_surely_swapped(spread, languages)


def _spread(examples: Iterable[Example]) -> list[Example]:
    """Return a sample of evenly spread examples."""
    sample, step = list[Example](), 1
    for number, example in enumerate(examples):
        if number % step == 0:
            sample.append(example)
        if len(sample) == 2 * SAMPLED_EXAMPLES:
            sample, step = sample[::2], 2 * step
    return sample


def _name_warnings(given: LanguagePair, named: LanguagePair) -> list[str]:
    """Return a warning for each file whose name has the language that is given for the other side."""
    return [
        f"By its name, the {side} file is in {name}, but it is stored as {tag}."
        for (side, tag), (_, name), (_, other_tag) in zip(given, named, given.reversed(), strict=True)
        if tag and not fits(tag, name) and fits(name, other_tag)
    ]


def _languages(request: ReadRequest, reading: ParsedCorpus, sample: list[Example]) -> LanguagePair:
    report = request.report
    source, report.source_language_origin = _language("source", request, reading, [e.source for e in sample])
    if not reading.parallel:
        return LanguagePair(source=source, target="")
    target, report.target_language_origin = _language("target", request, reading, [e.target for e in sample])
    return LanguagePair(source=source, target=target)


def _language(side: str, request: ReadRequest, reading: ParsedCorpus, texts: list[str]) -> tuple[str, Origin]:
    given, declared, named = (getattr(own, side) for own in (request.given, reading.declared, reading.named))
    declared = language_names.canonical_tag(declared)
    if given:
        if declared and not fits(given, declared):
            request.report.warnings.append(f"The file declares its {side} as {declared}, but it is stored as {given}.")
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
