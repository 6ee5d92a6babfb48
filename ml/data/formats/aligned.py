"""Text with one sentence a line: the source, the target and any further references. One file alone is monolingual."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, languages_from_names
from tolmach.ml.data.formats.language_names import languages_of_files


def read_aligned(request: ReadRequest) -> ParsedCorpus:
    """Read files that are aligned line by line."""
    if request.options.format is None:
        _check_reference_languages(request)
    examples = _aligned_examples(request.all_decoded())
    return ParsedCorpus(examples, is_parallel=len(request.files) > 1, from_names=languages_from_names(request.files))


def _check_reference_languages(request: ReadRequest) -> None:
    """Refuse a further file whose name says that it is not in the target's language, as in two corpora at once."""
    languages = languages_of_files([file.bare_name for file in request.files])
    for file, language in zip(request.files[2:], languages[2:], strict=True):
        target_language = languages[1]
        if language and target_language and not fits(language, target_language):
            raise InputError(
                f"By its name, {file.name} is in {language}, so it is no further translation into {target_language}. "
                "Add each pair of files as a corpus of its own: a recipe can train on several. "
                "If the name is misleading, give the format text."
            )


def _aligned_examples(files: Sequence[TextReader]) -> Iterator[Example]:
    """Yield an example for each line. Beyond the end of the shortest file, the others may have only blank lines."""
    missing_lines = [0] * len(files)  # of each file, against the longest
    has_surplus_text = False
    number = 0
    for number, lines in enumerate(zip_longest(*(file.lines() for file in files)), 1):
        if None not in lines:
            target = lines[1] if len(lines) > 1 else ""
            yield Example(number, lines[0], target, lines[2:])
            continue
        for index, line in enumerate(lines):
            if line is None:
                missing_lines[index] += 1
            elif line.strip():
                has_surplus_text = True
    lengths = [number - missing for missing in missing_lines]
    for file, length in zip(files, lengths, strict=True):
        if has_surplus_text and length != lengths[0]:
            raise InputError(
                f"{files[0].name} has {lengths[0]:,} lines but {file.name} has {length:,}. "
                "Give files that are aligned line by line. Blank lines count, except at the end."
            )
