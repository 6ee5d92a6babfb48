"""Users' files become a corpus."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from tolmach.ml.corpora import archives, tags
from tolmach.ml.corpora.formats.detection import READERS, detect_format
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.identifying import language_of, language_warnings
from tolmach.ml.corpora.images import holds_images, is_npz
from tolmach.ml.corpora.limits import Limits
from tolmach.ml.corpora.lines import TextFile, composed
from tolmach.ml.corpora.options import ImportOptions
from tolmach.ml.corpora.report import ImportReport, Origin
from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.corpora.unpacking import Source
from tolmach.ml.errors import InputError

_SAMPLED = 200  # examples that languages are told from
# Beside these, the option would be ignored, and the user would believe that it had been obeyed.
_OPTION_FORMATS = {
    "separator": {"tsv", "csv"},
    "header": {"tsv", "csv", "xlsx"},
    "columns": {"tsv", "csv", "xlsx", "jsonl"},
    "fields": {"tsv", "csv", "xlsx", "jsonl"},
    "sheet": {"xlsx"},
    "resize": {"images"},
    "channels": {"images"},
}


def import_corpus(
    files: Sequence[TextFile], given: Languages, folder: Path, limits: Limits, options: ImportOptions | None = None
) -> tuple[Corpus, ImportReport]:
    """Keep every pair as it is written, but for those with a blank side. An empty language is to be detected."""
    options = options or ImportOptions()
    if _are_images(first_file := Source(files[0].path, files[0].name, limits), options):
        from tolmach.ml.images.importing import import_images  # with Pillow, which text does not need

        if given.source or given.target or files[1:]:
            raise InputError(f"{first_file.name} holds images. Give it alone, and without languages.")
        return import_images(first_file, folder, options)
    request = Request(_sources(files, limits, options, given), given, options, ImportReport())
    report = request.report
    report.format = detect_format(request)
    for option, formats in _OPTION_FORMATS.items():
        if getattr(options, option) is not None and report.format not in formats:
            raise InputError(
                f"{request.name} is read as {report.format}, which has no `{option}`. Leave that out, or give `format`."
            )
    reading = READERS[report.format](request)
    examples = _kept(reading, request, limits)
    first = list(islice(examples, _SAMPLED))
    if not first:
        raise _empty(request, reading)
    if given.target and not reading.parallel:
        raise InputError(
            f"{request.name} has text in one language only. Add the file with its translation, or leave the target "
            f"language out.{' If it is a table, give its `separator`.' * (report.format in {'text', 'tsv', 'csv'})}"
        )
    languages = _languages(request, reading, first)
    lines = (lambda: report.lines) if report.format == "text" else None  # a system's output can follow only those
    corpus = Corpus.write(folder, chain(first, examples), languages, lines=lines)
    spread = [next(corpus.read(n, 1)) for n in range(0, len(corpus), len(corpus) // _SAMPLED + 1)]
    report.warnings += language_warnings(spread, languages)
    return corpus, report


def _are_images(source: Source, options: ImportOptions) -> bool:
    if options.format or not source.is_zip():
        return options.format == "images"
    members = source.members()
    names = [] if archives.is_workbook(members) else [member.name for member in members]
    return is_npz(names) or (holds_images(names) and not options.members)


def _sources(files: Sequence[TextFile], limits: Limits, options: ImportOptions, given: Languages) -> list[Source]:
    sources = []
    for source in (Source(file.path, file.name, limits) for file in files):
        if source.is_zip() and not archives.is_workbook(members := source.members()):
            sources += archives.corpus_members(source.name, members, options.members, given)
        elif options.members:
            raise InputError(f"{source.name} is not a zip archive, so it has no `members`. Leave that out.")
        else:
            sources.append(source)
    return sources


def _kept(reading: Reading, request: Request, limits: Limits) -> Iterator[Example]:
    report, previous = request.report, 0
    for line, source, target, others, fields in reading.examples:
        report.lines += 1
        if not source.strip() or (reading.parallel and not target.strip()):
            report.drop_blank(line)
            continue
        if report.format != "text":  # escapes can spell what the lines themselves were checked for
            for text in (source, target, *others, *fields.values()):
                _check(text, f"The text at line {line:,} of {request.name}", limits)
        previous = max(line, previous + 1)  # a line names an example, even where XML has several on one
        yield Example(
            previous,
            composed(source),
            composed(target),
            tuple(map(composed, filter(str.strip, others))),
            {name: composed(text) if text.strip() else "" for name, text in fields.items()},
        )


def _check(text: str, where: str, limits: Limits) -> None:
    if len(text) > limits.line_characters:
        raise InputError(f"{where} has more than {limits.line_characters:,} characters. Split it into sentences.")
    if "\0" in text:
        raise InputError(f"{where} contains the NUL character. Remove it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{where} contains half of a UTF-16 surrogate pair. Write whole characters.") from None


def _empty(request: Request, reading: Reading) -> InputError:
    names, report = [source.name for source in request.sources], request.report
    if not reading.parallel:
        return InputError(f"{names[0]} has no line with text. Check the file.")
    if report.format == "text":
        return InputError(f"{names[0]} and {names[1]} have no line with text in both. Check the files.")
    counts = {"with a blank side": report.blank_pairs} | report.skipped
    found = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in counts.items())
    return InputError(f"{request.name} has no pair with text on both sides ({found}). Give a file that is translated.")


def _languages(request: Request, reading: Reading, first: list[Example]) -> Languages:
    report = request.report
    source, report.source_language_origin = _language("source", request, reading, [e.source for e in first])
    if not reading.parallel:
        return Languages(source=source, target="")
    target, report.target_language_origin = _language("target", request, reading, [e.target for e in first])
    return Languages(source=source, target=target)


def _language(side: str, request: Request, reading: Reading, texts: list[str]) -> tuple[str, Origin]:
    given, declared, named = (getattr(own, side) for own in (request.given, reading.declared, reading.named))
    declared = tags.tidy(declared)
    if given:
        if declared and not tags.fits(given, declared):
            request.report.warnings.append(f"The file declares its {side} as {declared}, but it is stored as {given}.")
        elif named and not tags.fits(given, named) and tags.fits(named, request.given.reversed().model_dump()[side]):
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
