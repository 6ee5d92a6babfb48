"""Text with one sentence a line: the source, the target and any further references. One file alone is monolingual."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import DecodedFile
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest, named_by


def read(request: ReadRequest) -> ParsedCorpus:
    if request.options.format is None:
        _check_references(request)
    return ParsedCorpus(_aligned(request.texts()), len(request.sources) > 1, named=named_by(request.sources))


def _check_references(request: ReadRequest) -> None:
    """Refuse a further file whose name says that it is not in the target's language, as in two corpora at once."""
    languages = language_names.languages_of_files([source.bare_name for source in request.sources])
    for source, language in zip(request.sources[2:], languages[2:], strict=True):
        if language and languages[1] and not fits(language, languages[1]):
            raise InputError(
                f"By its name, {source.name} is in {language}, so it is no further translation into {languages[1]}. "
                "Add each pair of files as a corpus of its own: a recipe can train on several. "
                "If the name is misleading, give the format text."
            )


def _aligned(files: Sequence[DecodedFile]) -> Iterator[Example]:
    """Yield a line of each file. Beyond the end of the shortest, the others may have only blank lines."""
    missing = [0] * len(files)  # lines, against the longest file
    number, has_surplus = 0, False
    for number, lines in enumerate(zip_longest(*(file.lines() for file in files)), 1):
        if None in lines:
            missing = [count + (line is None) for count, line in zip(missing, lines, strict=True)]
            has_surplus = has_surplus or any(line and line.strip() for line in lines)
        else:
            yield Example(number, lines[0], "".join(lines[1:2]), lines[2:])
    for file, count in zip(files, missing, strict=True):
        if has_surplus and count != missing[0]:
            raise InputError(
                f"{files[0].name} has {number - missing[0]:,} lines but {file.name} has {number - count:,}. "
                "Give files that are aligned line by line. Blank lines count, except at the end."
            )
