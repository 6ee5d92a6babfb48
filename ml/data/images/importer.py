"""Importing a corpus of images from a zip of picture files, or from an .npz."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tolmach.ml.core.archives import ZipArchive, ZipMember, member_name, reporting_damage
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import FileReport, ImportReport
from tolmach.ml.data.files.input_file import InputFile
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

MAX_FILE_BYTES = 100_000_000  # of one picture
_IMAGE_OPTIONS = {"format", "members", "resize", "channels"}


@dataclass(frozen=True)
class _ImageSet:
    """The images of a file, of which only the names, labels and shapes have been read so far."""

    names: list[str]
    labels: list[str]
    shapes: dict[ImageShape, str]  # each with the name of the first image that has it
    pictures: Iterable[Image.Image]  # loaded one by one


def import_images(file: InputFile, folder: Path, options: ImportOptions) -> tuple[Corpus, ImportReport]:
    """Store the images of a file as a corpus in `folder`, all in one shape. Return it with the import's report."""
    if text_options := options.model_dump(exclude_none=True).keys() - _IMAGE_OPTIONS:
        raise InputError(f"{file.name} is read as images, which have no `{min(text_options)}`. Leave that out.")
    if not file.is_zip():
        raise InputError(f"{file.name} is neither a zip archive nor an .npz file. Pack the images as one of those.")
    report = ImportReport(format="images", files=[FileReport(name=file.name, encoding=None)])
    if is_npz([member.name for member in file.members()]):
        return _store(_read_npz(file, options), file, folder, options, report), report
    if options.members:
        raise InputError(f"Every picture in {file.name} is read, so it has no `members`. Leave that out.")
    with file.open_zip() as archive, reporting_damage(file.name, "zip"):  # Pillow unpacks with zlib too
        return _store(_read_picture_files(archive, report), file, folder, options, report), report


def _read_npz(file: InputFile, options: ImportOptions) -> _ImageSet:
    images, labels = read_arrays(file, options.members)
    count, height, width, channels = images.shape
    shape = ImageShape(height=height, width=width, channels=1 if channels == 1 else 3)
    names = [str(number) for number in range(1, count + 1)]
    return _ImageSet(names, labels, {shape: "each image"}, map(pictures.picture_of, images))


def _read_picture_files(archive: ZipArchive, report: ImportReport) -> _ImageSet:
    """Return the archive's PNG and JPEG files in the order of their names, each labelled by its folder."""
    members = [member for member in archive.members if not is_clutter(member.filename)]
    picture_members = sorted((member for member in members if is_picture(member_name(member))), key=member_name)
    names = [member_name(member) for member in picture_members]
    report.skip("not_png_or_jpeg", count=len(members) - len(names))
    if not 0 < len(names) <= MAX_IMAGES:
        raise InputError(
            f"{archive.name} has {len(names):,} PNG or JPEG files, but a corpus has from 1 to {MAX_IMAGES:,}."
        )

    def content(name: str, member: ZipMember) -> io.BytesIO:
        if member.file_size > MAX_FILE_BYTES:
            raise InputError(f"{name} has more than {MAX_FILE_BYTES:,} bytes. Make it smaller.")
        return io.BytesIO(archive.read(member))

    def load_pictures() -> Iterator[Image.Image]:
        for name, member in zip(names, picture_members, strict=True):
            with pictures.opened(content(name, member), name) as picture:
                picture.load()
            yield picture

    shapes: dict[ImageShape, str] = {}
    for name, member in zip(names, picture_members, strict=True):
        with pictures.opened(content(name, member), name) as picture:
            shapes.setdefault(pictures.shape_of(picture), name)
    return _ImageSet(names, _folder_labels(names), shapes, load_pictures())


def _folder_labels(names: Sequence[str]) -> list[str]:
    """Return the folder of each file, without the outer folders that all the files share."""
    folders = [name.split("/")[:-1] for name in names]
    num_shared = 0
    for level in zip(*folders, strict=False):
        if len(set(level)) > 1:
            break
        num_shared += 1
    return ["/".join(folder[num_shared:]) for folder in folders]


def _store(images: _ImageSet, file: InputFile, folder: Path, options: ImportOptions, report: ImportReport) -> Corpus:
    shape = _common_shape(images.shapes, file.name, options)
    max_values = file.limits.unpacked_bytes
    if len(images.names) * shape.dimensions > max_values:
        raise InputError(f"The images of {file.name} have more than {max_values:,} values. Use fewer.")
    report.lines = len(images.names)
    report.images = _describe(shape, images.labels, file.name)
    examples = map(Example, range(1, len(images.names) + 1), images.names, images.labels)
    pixels = (pictures.pixels_of(picture, shape) for picture in images.pictures)
    return write_images(folder, examples, pixels, report.images)


def _common_shape(shapes: dict[ImageShape, str], file_name: str, options: ImportOptions) -> ImageShape:
    """Return the shape in which all the images are stored. Grey ones among coloured ones become coloured."""
    first = next(iter(shapes))
    differing = [shape for shape in shapes if shape.size != first.size]
    if differing and not options.sides:
        raise InputError(
            f"The images of {file_name} differ in size: {shapes[first]} is {first.size}, and {shapes[differing[0]]} "
            f"is {differing[0].size}. Give `resize`, such as 32x32."
        )
    width, height = options.sides or (first.width, first.height)
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"The images of {file_name} are {width}x{height}, but a side may have at most {MAX_SIDE} pixels. "
            "Give `resize`, such as 32x32."
        )
    channels = options.channels or max(shape.channels for shape in shapes)
    return ImageShape(height=height, width=width, channels=channels)


def _describe(shape: ImageShape, labels: Sequence[str], file_name: str) -> ImageFacts:
    """Return what the manifest says of the images. Raise `InputError` for too many labels, or an unusable one."""
    counts = Counter(labels)
    num_unlabelled = counts.pop("", 0)
    if len(counts) > MAX_LABELS:
        raise InputError(
            f"{file_name} has {len(counts):,} labels, but a corpus may have {MAX_LABELS:,}. Use fewer, or none."
        )
    for label in counts:
        if len(label) > MAX_LABEL_CHARACTERS or not label.isprintable():
            raise InputError(
                f"{file_name} has the label {label!r:.80}. Use up to {MAX_LABEL_CHARACTERS} printable characters."
            )
    return ImageFacts(shape=shape, labels=sorted(counts), unlabelled=num_unlabelled)
