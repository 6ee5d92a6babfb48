"""A zip of picture files, or an .npz, becomes a corpus."""

import io
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from PIL import Image

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import FileReport, ImportReport
from tolmach.ml.data.files.input_file import InputFile, blaming_damage
from tolmach.ml.data.images import pictures
from tolmach.ml.data.images.arrays import read_arrays
from tolmach.ml.data.images.corpus import write_images
from tolmach.ml.data.images.shape import (
    MAX_IMAGES,
    MAX_LABEL_CHARACTERS,
    MAX_LABELS,
    MAX_SIDE,
    ImageFacts,
    ImageShape,
    is_clutter,
    is_npz,
    is_picture,
)

MAX_FILE_BYTES = 100_000_000
_UTF8_NAMES = 0x800  # a flag of a zip entry


@dataclass(frozen=True)
class _Found:
    names: list[str]
    labels: list[str]
    shapes: dict[ImageShape, str]  # each with the first image that has it
    pictures: Iterable[Image.Image]


def import_images(source: InputFile, folder: Path, options: ImportOptions) -> tuple[Corpus, ImportReport]:
    if others := options.model_dump(exclude_none=True).keys() - {"format", "members", "resize", "channels"}:
        raise InputError(f"{source.name} is read as images, which have no `{min(others)}`. Leave that out.")
    if not source.is_zip():
        raise InputError(f"{source.name} is neither a zip archive nor an .npz file. Pack the images as one of those.")
    report = ImportReport(format="images", files=[FileReport(name=source.name, encoding=None)])
    if is_npz([member.name for member in source.members()]):
        return _stored(_of_arrays(source, options), source, folder, options, report), report
    if options.members:
        raise InputError(f"Every picture in {source.name} is read, so it has no `members`. Leave that out.")
    with blaming_damage(source.name, "zip"), zipfile.ZipFile(source.path) as archive:
        return _stored(_of_files(archive, source.name, report), source, folder, options, report), report


def _of_arrays(source: InputFile, options: ImportOptions) -> _Found:
    images, labels = read_arrays(source, options.members)
    count, height, width, channels = images.shape
    shape = ImageShape(height=height, width=width, channels=1 if channels == 1 else 3)
    return _Found(
        [str(n) for n in range(1, count + 1)], labels, {shape: "each image"}, map(pictures.picture_of, images)
    )


def _of_files(archive: zipfile.ZipFile, file: str, report: ImportReport) -> _Found:
    entries = [(_name(own), own) for own in archive.infolist() if not (own.is_dir() or is_clutter(own.filename))]
    wanted = sorted((entry for entry in entries if is_picture(entry[0])), key=lambda entry: entry[0])
    report.skip("not_png_or_jpeg", count=len(entries) - len(wanted))
    if not 0 < len(wanted) <= MAX_IMAGES:
        raise InputError(f"{file} has {len(wanted):,} PNG or JPEG files, but a corpus has from 1 to {MAX_IMAGES:,}.")

    def content(name: str, entry: zipfile.ZipInfo) -> io.BytesIO:
        if entry.file_size > MAX_FILE_BYTES:
            raise InputError(f"{name} has more than {MAX_FILE_BYTES:,} bytes. Make it smaller.")
        return io.BytesIO(archive.read(entry))

    def loaded() -> Iterator[Image.Image]:
        for name, entry in wanted:
            with pictures.opened(content(name, entry), name) as picture:
                picture.load()
            yield picture

    shapes: dict[ImageShape, str] = {}
    for name, entry in wanted:
        with pictures.opened(content(name, entry), name) as picture:
            shapes.setdefault(pictures.shape_of(picture), name)
    folders = [name.split("/")[:-1] for name, _ in wanted]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))))
    return _Found([name for name, _ in wanted], ["/".join(own[shared:]) for own in folders], shapes, loaded())


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS and `zip` write UTF-8 without saying so."""
    try:
        name = entry.filename if entry.flag_bits & _UTF8_NAMES else entry.filename.encode("cp437").decode()
    except UnicodeError:
        name = entry.filename
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _stored(found: _Found, source: InputFile, folder: Path, options: ImportOptions, report: ImportReport) -> Corpus:
    shape = _common_shape(found.shapes, source.name, options)
    if len(found.names) * shape.dimensions > source.limits.unpacked_bytes:
        raise InputError(
            f"The images of {source.name} have more than {source.limits.unpacked_bytes:,} values. Use fewer."
        )
    report.lines, report.images = len(found.names), _facts(shape, found.labels, source.name)
    examples = (Example(n, *own) for n, own in enumerate(zip(found.names, found.labels, strict=True), 1))
    return write_images(folder, examples, (pictures.pixels_of(own, shape) for own in found.pictures), report.images)


def _common_shape(shapes: dict[ImageShape, str], file: str, options: ImportOptions) -> ImageShape:
    """Grey images among coloured ones become coloured."""
    first, channels = next(iter(shapes)), options.channels or max(own.channels for own in shapes)
    width, height = options.sides or (first.width, first.height)
    if not options.sides and (other := next((own for own in shapes if own.size != first.size), None)):
        raise InputError(
            f"The images of {file} differ in size: {shapes[first]} is {first.size}, and {shapes[other]} is "
            f"{other.size}. Give `resize`, such as 32x32."
        )
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"The images of {file} are {width}x{height}, but a side may have at most {MAX_SIDE} pixels. Give `resize`, "
            "such as 32x32."
        )
    return ImageShape(height=height, width=width, channels=channels)


def _facts(shape: ImageShape, labels: Sequence[str], file: str) -> ImageFacts:
    counts = Counter(labels)
    unlabelled = counts.pop("", 0)
    if len(counts) > MAX_LABELS:
        raise InputError(
            f"{file} has {len(counts):,} labels, but a corpus may have {MAX_LABELS:,}. Use fewer, or none."
        )
    if odd := [own for own in counts if len(own) > MAX_LABEL_CHARACTERS or not own.isprintable()]:
        raise InputError(f"{file} has the label {odd[0]!r:.80}. Use up to {MAX_LABEL_CHARACTERS} printable characters.")
    return ImageFacts(shape=shape, labels=sorted(counts), unlabelled=unlabelled)
