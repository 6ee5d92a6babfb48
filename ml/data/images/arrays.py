"""Reading images and their labels from NumPy's .npz, without pickle."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tolmach.ml.core.archives import ZipArchive, ZipMember
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.input_file import InputFile
from tolmach.ml.data.images.pictures import Pixels
from tolmach.ml.data.images.shape import MAX_IMAGES

MAX_ARRAY_BYTES = 2_000_000_000  # an array is read whole
_USUAL_LABEL_ARRAYS = ("labels", "y", "label", "targets", "arr_1")
_CHANNEL_COUNTS = (1, 3, 4)


def read_arrays(file: InputFile, array_names: list[str] | None) -> tuple[Pixels, list[str]]:
    """Return the images of an .npz file as [images, height, width, channels], and the label of each.

    `array_names` are those of the images and of the labels, if the user has named them. A missing label is empty.
    """
    with _reporting_bad_arrays(file.name), file.open_zip(".npz") as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.members}
        shapes = {name: _read_header(archive, member)[0] for name, member in members.items()}
        requested = [name.removesuffix(".npy") for name in array_names or []]
        images_name, labels_name = _choose_arrays(shapes, requested, file.name)
        count = shapes[images_name][0]
        if not 0 < count <= MAX_IMAGES:
            raise InputError(f"{file.name} has {count:,} images, but a corpus has from 1 to {MAX_IMAGES:,}.")

        images = _load_array(archive, members[images_name])
        pixels = _as_bytes(_with_channels_last(images, file.name), file.name)
        if labels_name is None:
            return pixels, [""] * count
        labels = _load_array(archive, members[labels_name])
        class_names = _load_array(archive, members["class_names"]) if "class_names" in members else None
        return pixels, _label_texts(labels, class_names, count, file.name)


def _choose_arrays(shapes: dict[str, tuple[int, ...]], requested: list[str], file_name: str) -> tuple[str, str | None]:
    """Return the names of the array of images, and of the array of labels if there is one."""
    candidates = [name for name in requested[:1] or shapes if len(shapes.get(name, ())) in (3, 4)]
    if len(candidates) != 1 or len(requested) > 2 or any(name not in shapes for name in requested):
        listing = ", ".join(f"{name[:40]} {list(shape)}" for name, shape in list(shapes.items())[:10])
        raise InputError(
            f"{file_name} has the arrays {listing}. Name in `members` one of [images, height, width] or "
            "[images, height, width, channels], and after it any that has their labels."
        )
    label_arrays = requested[1:] if requested else [name for name in _USUAL_LABEL_ARRAYS if name in shapes]
    return candidates[0], next(iter(label_arrays), None)


def _read_header(archive: ZipArchive, member: ZipMember) -> tuple[tuple[int, ...], np.dtype[Any]]:
    with archive.open(member) as stream:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read(stream)
    return shape, dtype


def _load_array(archive: ZipArchive, member: ZipMember) -> NDArray[Any]:
    subject = f"The array {member.filename.removesuffix('.npy')!r} of {archive.name}"
    shape, dtype = _read_header(archive, member)
    if dtype.hasobject:
        raise InputError(f"{subject} holds Python objects, which only pickle could read. Save numbers or strings.")
    num_bytes = math.prod(shape) * dtype.itemsize
    if num_bytes > MAX_ARRAY_BYTES:
        raise InputError(f"{subject} has more than {MAX_ARRAY_BYTES:,} bytes. Use a part, or a zip of picture files.")
    if num_bytes > member.file_size:  # NumPy would set the memory aside before it looks
        raise ValueError("The array is cut short.")
    with archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)


def _with_channels_last(images: NDArray[Any], file_name: str) -> NDArray[Any]:
    if images.ndim == 3:
        images = images[..., None]  # [images, height, width, 1]
    elif images.shape[3] not in _CHANNEL_COUNTS and images.shape[1] in _CHANNEL_COUNTS:
        images = np.moveaxis(images, 1, 3)  # from [images, channels, height, width]
    if images.shape[3] not in _CHANNEL_COUNTS or not images.size:
        raise InputError(
            f"The images of {file_name} are {list(images.shape)}. Give them pixels, and 1, 3 or 4 channels."
        )
    return images


def _as_bytes(images: NDArray[Any], file_name: str) -> Pixels:
    """Return the images with values from 0 to 255. Floats and booleans up to 1 are shares of full brightness."""
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "biuf":
        raise InputError(f"The images of {file_name} are of the type {images.dtype}. Save them as uint8.")
    low, high = float(images.min()), float(images.max())
    if not 0 <= low <= high <= 255:
        raise InputError(
            f"The values of {file_name} run from {low:g} to {high:g}. Give them from 0 to 255, or from 0 to 1."
        )
    scale = 255 if images.dtype.kind in "bf" and high <= 1 else 1
    return np.stack([(image.astype(np.float32) * scale).round().astype(np.uint8) for image in images])


def _label_texts(labels: NDArray[Any], class_names: NDArray[Any] | None, count: int, file_name: str) -> list[str]:
    """Return each image's label as text. Whole numbers are looked up in `class_names`, if the file has those."""
    if labels.size != count:
        raise InputError(f"{file_name} has {count:,} images, but labels of {list(labels.shape)}. Give one for each.")
    labels = labels.ravel()
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    if class_names is not None and labels.dtype.kind in "iu":
        if labels.min() < 0 or labels.max() >= class_names.size:
            raise InputError(
                f"{file_name} has {class_names.size:,} class_names, but labels from {labels.min()} to {labels.max()}. "
                "Number the classes from 0."
            )
        labels = class_names.ravel()[labels]
    return [label.decode(errors="replace") if isinstance(label, bytes) else str(label) for label in labels.tolist()]


@contextmanager
def _reporting_bad_arrays(file_name: str) -> Iterator[None]:
    """Turn what NumPy raises for an array that it cannot parse into an `InputError`."""
    try:
        yield
    except (ValueError, TokenError):
        raise InputError(f"{file_name} is a damaged or incomplete .npz file. Save it again.") from None
