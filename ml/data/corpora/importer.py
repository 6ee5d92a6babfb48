"""Importing a user's files as a stored corpus, of text or of images."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.language_check import language_warnings
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.reader import SAMPLED_EXAMPLES, CorpusReader
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import FileLimits, InputFile
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.formats.archive_members import is_workbook
from tolmach.ml.data.images.shape import holds_images, is_npz


def import_corpus(
    files: Sequence[TextFile],
    languages: LanguagePair,
    folder: Path,
    limits: FileLimits,
    options: ImportOptions | None = None,
) -> tuple[Corpus, ImportReport]:
    """Store the files as a corpus in `folder`, and return it with a report of how they were read.

    Every pair is kept as it is written, but for those with a blank side. An empty side of `languages` is detected.
    """
    options = options or ImportOptions()
    first_file = InputFile(files[0].path, files[0].name, limits)
    if _is_image_file(first_file, options):
        from tolmach.ml.data.images.importer import import_images  # with Pillow, which text does not need

        if languages.source or languages.target or len(files) > 1:
            raise InputError(f"{first_file.name} holds images. Give it alone, and without languages.")
        return import_images(first_file, folder, options)

    reader = CorpusReader(files, languages, limits, options)
    examples, report = reader.examples(), reader.report
    first = next(examples, None)
    if first is None:
        raise _no_examples(report)
    # A system's output can be matched with a corpus line by line only if that came from plain text.
    count_lines = (lambda: report.lines) if report.format == "text" else None
    corpus = Corpus.write(folder, chain([first], examples), reader.languages, count_lines=count_lines)
    stride = len(corpus) // SAMPLED_EXAMPLES + 1
    sample = [next(corpus.read(index, 1)) for index in range(0, len(corpus), stride)]
    report.warnings += language_warnings(sample, reader.languages)
    return corpus, report


def _is_image_file(file: InputFile, options: ImportOptions) -> bool:
    if options.format or not file.is_zip():
        return options.format == "images"
    members = file.members()
    if is_workbook(members):
        return False
    names = [member.name for member in members]
    return is_npz(names) or (holds_images(names) and not options.members)


def _no_examples(report: ImportReport) -> InputError:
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
        f"There is no pair with text on both sides in {join_choices(names)} ({report.describe_left_out()}). {advice}"
    )
