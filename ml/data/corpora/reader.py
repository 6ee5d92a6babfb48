"""From a user's files to checked examples and their languages, in any format. Corpora and glossaries are read here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.language_check import is_surely_swapped, language_of
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import FileReport, ImportReport, LanguageOrigin
from tolmach.ml.data.files.input_file import FileLimits, InputFile
from tolmach.ml.data.files.lines import TextFile, composed
from tolmach.ml.data.formats.archive_members import corpus_members, is_workbook
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.detection import READERS, split_by_format
from tolmach.ml.data.formats.language_names import canonical_tag

SAMPLED_EXAMPLES = 200  # that languages are told from
TABLE_FORMATS = {"tsv", "csv", "xlsx", "jsonl"}
# Beside other formats, the option would be ignored, and the user would believe that it had been obeyed.
_FORMATS_OF_OPTIONS = {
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
        languages: LanguagePair,
        limits: FileLimits,
        options: ImportOptions,
        is_table: bool = False,
    ) -> None:
        """Unpack the files and detect their formats.

        An empty side of `languages` is to be detected. With `is_table`, plain text is never taken for one sentence a
        line.
        """
        uploads = [_files_within(InputFile(file.path, file.name, limits), options, languages) for file in files]
        # An archive with a file for each language is complete in itself.
        groups = uploads if any(len(members) > 1 for members in uploads) else [list(chain(*uploads))]
        self.requests: list[ReadRequest] = []
        for group in groups:
            self.requests += split_by_format(ReadRequest(group, languages, options, ImportReport(), is_table))
        _check_options(self.requests, options)
        self._first: ParsedCorpus | None = None  # the first file that has an example
        self.languages = languages
        self.report = ImportReport(format=self.requests[0].report.format)

    @property
    def declared(self) -> LanguagePair:
        """The languages that the first file with an example declares. A side that it leaves open is empty."""
        return self._first.declared if self._first else NO_LANGUAGES

    def examples(self) -> Iterator[Example]:
        """Yield each pair as it is written, but for those with a blank side. Lines run on from one file to the next."""
        lines_before = 0
        for request in self.requests:
            request.languages = self.languages
            last_line = 0
            for example in self._read(request):
                last_line = example.line
                yield example._replace(line=lines_before + last_line) if lines_before else example
            self.report.add(request.report, lines_before)
            lines_before += max(last_line, request.report.last_listed_line())

    def parse(self, request: ReadRequest) -> ParsedCorpus:
        """Return what the reader of a request's format finds."""
        return READERS[request.report.format](request)

    def _read(self, request: ReadRequest) -> Iterator[Example]:
        """Return one request's examples in the corpus's direction. The first to have any settles the languages."""
        parsed = self.parse(request)
        _report_files(request)
        examples = _checked_examples(parsed, request)
        sample = list(islice(examples, SAMPLED_EXAMPLES))
        if not sample:
            return iter(())
        if not parsed.is_parallel and (request.languages.target or len(self.requests) > 1):
            raise _only_one_language(request)
        if self._first is None:
            self._first = parsed
            self.languages = _settle_languages(request, parsed, sample)
        else:
            self._check_agreement(request, parsed, self._first)
        if not _has_swapped_sides(request, parsed, sample, self.languages):
            request.report.warnings += _file_name_warnings(request.languages, parsed.from_names)
            return chain(sample, examples)
        request.report.columns.reverse()
        request.report.warnings.append(
            f"The languages of {request.name} were swapped: its source is {self.languages.target}, and its target "
            f"{self.languages.source}. It has been turned round, to be {self.languages}."
        )
        return map(Example.reversed, chain(sample, examples))

    def _check_agreement(self, request: ReadRequest, parsed: ParsedCorpus, first: ParsedCorpus) -> None:
        """Refuse a further file with other languages or source fields than the first."""
        for side in ("source", "target"):
            declared = getattr(parsed.declared, side)
            accepted = getattr(self.languages, side), getattr(first.declared, side)
            if declared and not any(fits(declared, language) for language in accepted):
                raise InputError(
                    f"{request.name} declares its {side} as {declared}, but the corpus is {self.languages}. "
                    "Add it as a corpus of its own."
                )
        if list(parsed.fields) != list(first.fields):
            raise InputError(f"{request.name} has other source fields than the files before it. Give `fields`.")


def _files_within(upload: InputFile, options: ImportOptions, languages: LanguagePair) -> list[InputFile]:
    """Return the members of a zip archive that are to be read, or the upload itself if it is no such archive."""
    if upload.is_zip():
        members = upload.members()
        if not is_workbook(members):
            return corpus_members(upload.name, members, options.members, languages)
    if options.members:
        raise InputError(f"{upload.name} is not a zip archive, so it has no `members`. Leave that out.")
    return [upload]


def _check_options(requests: Sequence[ReadRequest], options: ImportOptions) -> None:
    """Raise `InputError` for an option that none of the files' formats has."""
    formats = {request.report.format for request in requests}
    for option, option_formats in _FORMATS_OF_OPTIONS.items():
        if getattr(options, option) is not None and formats.isdisjoint(option_formats):
            raise InputError(
                f"{requests[0].name} is read as {requests[0].report.format}, which has no `{option}`. "
                "Leave that out, or give `format`."
            )


def _report_files(request: ReadRequest) -> None:
    """List the files and their encodings in the report, with a warning for each encoding that was guessed."""
    report = request.report
    for index, file in enumerate(request.files):
        encoding = None if file.is_zip() else request.decoded(index).encoding
        encoding_name = encoding.name if encoding else None
        report.files.append(FileReport(name=file.name, format=report.format, encoding=encoding_name))
        if encoding and encoding.guessed:
            report.warnings.append(
                f"{file.name} is not UTF-8, and was read as {encoding.name}. If its letters look wrong, "
                "add it again with its `encoding`. With utf-8, a damaged line is named."
            )


def _checked_examples(parsed: ParsedCorpus, request: ReadRequest) -> Iterator[Example]:
    """Yield the examples that have both sides, in Unicode's NFC and with rising lines, and count the others.

    The texts of a memory stay as they are spelt.
    """
    report, limits = request.report, request.files[0].limits
    previous_line = 0
    for line, source, target, other_targets, fields, annotations in parsed.examples:
        if report.format in TABLE_FORMATS and not (source.strip() or target.strip()):
            report.skip("empty_row", line)
            continue
        report.lines += 1
        if not source.strip() or (parsed.is_parallel and not target.strip()):
            report.drop_blank(line)
            continue
        if report.format != "text":  # escapes can spell what the lines themselves were checked for
            for text in (source, target, *other_targets, *fields.values(), *annotations.values()):
                _check_text(text, f"The text at line {line:,} of {request.name}", limits)
        previous_line = max(line, previous_line + 1)  # a line names an example, even where XML has several on one
        if request.for_memory:
            yield Example(previous_line, source, target, annotations=annotations)
            continue
        yield Example(
            previous_line,
            composed(source),
            composed(target),
            tuple(map(composed, filter(str.strip, other_targets))),
            {name: composed(text) if text.strip() else "" for name, text in fields.items()},
        )


def _check_text(text: str, subject: str, limits: FileLimits) -> None:
    """Raise `InputError` for a text that is too long or cannot be stored. The message begins with `subject`."""
    if len(text) > limits.line_characters:
        raise InputError(f"{subject} has more than {limits.line_characters:,} characters. Split it into sentences.")
    if "\0" in text:
        raise InputError(f"{subject} contains the NUL character. Remove it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{subject} contains half of a UTF-16 surrogate pair. Write whole characters.") from None


def _only_one_language(request: ReadRequest) -> InputError:
    if request.is_table:
        return InputError(
            f"{request.name} has only one column. Give a text and its translation in each row, or the `separator`."
        )
    advice = "Add the file with its translation, or leave the target language out."
    if request.report.format in {"text", "tsv", "csv"}:
        advice += " If it is a table, give its `separator`. If each file has one sentence a line, give the format text."
    return InputError(f"{request.name} has text in one language only. {advice}")


def _has_swapped_sides(
    request: ReadRequest, parsed: ParsedCorpus, first_examples: Sequence[Example], languages: LanguagePair
) -> bool:
    """Return whether the sides are in each other's language throughout, and nothing ties them to their places."""
    is_confirmed = any(
        fits(stated.source, languages.source) or fits(stated.target, languages.target)
        for stated in (parsed.declared, parsed.from_names)
    )
    if is_confirmed or request.options.columns or parsed.fields or not is_surely_swapped(first_examples, languages):
        return False
    # Only the start may be swapped, as in files that were joined.
    second_pass = replace(request, report=ImportReport(format=request.report.format))
    sample = _spread_sample(_checked_examples(READERS[request.report.format](second_pass), second_pass))
    return not any(example.other_targets for example in sample) and is_surely_swapped(sample, languages)


def _spread_sample(examples: Iterable[Example]) -> list[Example]:
    """Return a sample that is spread evenly over examples whose number is not known beforehand."""
    sample: list[Example] = []
    stride = 1
    for index, example in enumerate(examples):
        if index % stride == 0:
            sample.append(example)
        if len(sample) == 2 * SAMPLED_EXAMPLES:
            sample = sample[::2]
            stride *= 2
    return sample


def _file_name_warnings(requested: LanguagePair, from_names: LanguagePair) -> list[str]:
    """Return a warning for each file whose name has the language that is requested for the other side."""
    sides = [
        ("source", from_names.source, requested.source, requested.target),
        ("target", from_names.target, requested.target, requested.source),
    ]
    return [
        f"By its name, the {side} file is in {named}, but it is stored as {language}."
        for side, named, language, opposite_language in sides
        if language and not fits(language, named) and fits(named, opposite_language)
    ]


def _settle_languages(request: ReadRequest, parsed: ParsedCorpus, sample: list[Example]) -> LanguagePair:
    """Return the corpus's languages, and note in the report how each is known."""
    report = request.report
    source, report.source_language_origin = _language_of_side("source", request, parsed, sample)
    if not parsed.is_parallel:
        return LanguagePair(source=source, target="")
    target, report.target_language_origin = _language_of_side("target", request, parsed, sample)
    return LanguagePair(source=source, target=target)


def _language_of_side(
    side: str, request: ReadRequest, parsed: ParsedCorpus, sample: list[Example]
) -> tuple[str, LanguageOrigin]:
    """Return a side's language by the first of these to tell it: the user, the file, its name, custom, the text."""
    declared = canonical_tag(getattr(parsed.declared, side))
    if requested := getattr(request.languages, side):
        if declared and not fits(requested, declared):
            request.report.warnings.append(
                f"The file declares its {side} as {declared}, but it is stored as {requested}."
            )
        return requested, "given"
    if declared:
        return declared, "declared"
    if named := getattr(parsed.from_names, side):
        return named, "file_name"
    if side == "source" and parsed.usual_source:
        return parsed.usual_source, "assumed"
    if detected := language_of([getattr(example, side) for example in sample]):
        return detected, "text"
    raise InputError(
        f"{request.name} does not name its {side} language, and the text does not show it clearly. "
        f"Give the {side} language."
    )
