"""Text with one sentence a line: the source, the target and any further references. One file alone is monolingual."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from tolmach.ml.corpora.formats.reading import Reading, Request, named_by
from tolmach.ml.corpora.lines import Text
from tolmach.ml.corpora.stored import Example
from tolmach.ml.errors import InputError


def read(request: Request) -> Reading:
    return Reading(_aligned(request.texts()), len(request.sources) > 1, named=named_by(request.sources))


def _aligned(files: Sequence[Text]) -> Iterator[Example]:
    missing = [0] * len(files)  # lines, against the longest file
    number = 0
    for number, lines in enumerate(zip_longest(*(file.lines() for file in files)), 1):
        if None in lines:
            missing = [count + (line is None) for count, line in zip(missing, lines, strict=True)]
        else:
            yield Example(number, lines[0], "".join(lines[1:2]), lines[2:])
    # Even a surplus of blank lines is refused: it may be all that shows of a line lost further up.
    for file, count in zip(files, missing, strict=True):
        if count != missing[0]:
            raise InputError(
                f"{files[0].name} has {number - missing[0]:,} lines but {file.name} has {number - count:,}. "
                "Give files that are aligned line by line. Blank lines count."
            )
