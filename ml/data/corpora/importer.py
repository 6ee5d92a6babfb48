"""Users' files become a corpus."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.language_check import language_warnings
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.reader import SAMPLED_EXAMPLES, CorpusReader
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import FileLimits, InputFile
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.formats import archive_members
from tolmach.ml.data.formats.language_names import listed
from tolmach.ml.data.images.shape import holds_images, is_npz


def import_corpus(
    files: Sequence[TextFile],
    given: LanguagePair,
    folder: Path,
    limits: FileLimits,
    options: ImportOptions | None = None,
) -> tuple[Corpus, ImportReport]:
    """Keep every pair as it is written, but for those with a blank side. An empty language is to be detected."""
    options = options or ImportOptions()
    if _are_images(first_file := InputFile(files[0].path, files[0].name, limits), options):
        from tolmach.ml.data.images.importer import import_images  # with Pillow, which text does not need

        if given.source or given.target or files[1:]:
            raise InputError(f"{first_file.name} holds images. Give it alone, and without languages.")
        return import_images(first_file, folder, options)
    reader = CorpusReader(files, given, limits, options)
    examples, report = reader.examples(), reader.report
    if (first := next(examples, None)) is None:
        raise _empty(report)
    lines = (lambda: report.lines) if report.format == "text" else None  # a system's output can follow only those
    corpus = Corpus.write(folder, chain([first], examples), reader.languages, lines=lines)
    spread = [next(corpus.read(n, 1)) for n in range(0, len(corpus), len(corpus) // SAMPLED_EXAMPLES + 1)]
    report.warnings += language_warnings(spread, reader.languages)
    return corpus, report


def _are_images(source: InputFile, options: ImportOptions) -> bool:
    if options.format or not source.is_zip():
        return options.format == "images"
    members = source.members()
    names = [] if archive_members.is_workbook(members) else [member.name for member in members]
    return is_npz(names) or (holds_images(names) and not options.members)


def _empty(report: ImportReport) -> InputError:
    names = [file.name for file in report.files]
    if report.format == "text" and len(names) == 1:
        return InputError(f"{names[0]} has no line with text. Check the file.")
    if report.format == "text":
        return InputError(f"{names[0]} and {names[1]} have no line with text in both. Check the files.")
    advice = "Give a file that is translated."
    if lines := report.skipped_lines.get("uneven_row"):
        advice = f"Line {lines[0]:,} has too many or too few cells: check the `separator` and the header."
    elif "formula_without_result" in report.skipped:
        advice = "Open the workbook in a spreadsheet, which calculates its formulas, and save it."
    return InputError(
        f"There is no pair with text on both sides in {listed(names)} ({report.describe_left_out()}). {advice}"
    )
