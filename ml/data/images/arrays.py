"""Images in NumPy's .npz, which is read without pickle."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.input_file import InputFile, blaming_damage
from tolmach.ml.data.images.pictures import Pixels
from tolmach.ml.data.images.shape import MAX_IMAGES

MAX_ARRAY_BYTES = 2_000_000_000  # it is read whole


def read_arrays(source: InputFile, members: list[str] | None) -> tuple[Pixels, list[str]]:
    """[images, height, width, channels], and each one's label. `members` name the arrays of the two."""
    with blaming_damage(source.name, ".npz"), _blaming_arrays(source.name), zipfile.ZipFile(source.path) as archive:
        shapes = {name.removesuffix(".npy"): _shape(archive, name) for name in archive.namelist()}
        images, labels = _chosen(shapes, [name.removesuffix(".npy") for name in members or []], source.name)
        if not 0 < (count := shapes[images][0]) <= MAX_IMAGES:
            raise InputError(f"{source.name} has {count:,} images, but a corpus has from 1 to {MAX_IMAGES:,}.")

        def load(name: str) -> NDArray[Any]:
            return _load(archive, f"{name}.npy", f"The array {name!r} of {source.name}")

        pixels = _as_bytes(_channels_last(load(images), source.name), source.name)
        if labels is None:
            return pixels, [""] * count
        return pixels, _names(
            load(labels), load("class_names") if "class_names" in shapes else None, count, source.name
        )


def _chosen(shapes: dict[str, tuple[int, ...]], members: list[str], file: str) -> tuple[str, str | None]:
    found = ", ".join(f"{name[:40]} {list(shape)}" for name, shape in list(shapes.items())[:10])
    stacks = [name for name in members[:1] or shapes if len(shapes.get(name, ())) in (3, 4)]
    if len(stacks) != 1 or len(members) > 2 or any(name not in shapes for name in members):
        raise InputError(
            f"{file} has the arrays {found}. Name in `members` one of [images, height, width] or "
            "[images, height, width, channels], and after it any that has their labels."
        )
    usual = (name for name in ("labels", "y", "label", "targets", "arr_1") if name in shapes and not members)
    return stacks[0], next(iter(members[1:]), None) or next(usual, None)


def _header(archive: zipfile.ZipFile, member: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    with archive.open(member) as stream:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read(stream)
    return shape, dtype


def _shape(archive: zipfile.ZipFile, member: str) -> tuple[int, ...]:
    return _header(archive, member)[0]


def _load(archive: zipfile.ZipFile, member: str, label: str) -> NDArray[Any]:
    shape, dtype = _header(archive, member)
    if dtype.hasobject:
        raise InputError(f"{label} holds Python objects, which only pickle could read. Save numbers or strings.")
    if (size := math.prod(shape) * dtype.itemsize) > MAX_ARRAY_BYTES:
        raise InputError(f"{label} has more than {MAX_ARRAY_BYTES:,} bytes. Use a part, or a zip of picture files.")
    if size > archive.getinfo(member).file_size:  # NumPy would set the memory aside before it looks
        raise EOFError
    with archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)


def _channels_last(images: NDArray[Any], file: str) -> NDArray[Any]:
    if images.ndim == 3:
        images = images[..., None]
    elif images.shape[3] not in (1, 3, 4) and images.shape[1] in (1, 3, 4):
        images = np.moveaxis(images, 1, 3)
    if images.shape[3] not in (1, 3, 4) or not images.size:
        raise InputError(f"The images of {file} are {list(images.shape)}. Give them pixels, and 1, 3 or 4 channels.")
    return images


def _as_bytes(images: NDArray[Any], file: str) -> Pixels:
    """Fractions of 1 are shares of full brightness."""
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "biuf":
        raise InputError(f"The images of {file} are of the type {images.dtype}. Save them as uint8.")
    low, high = float(images.min()), float(images.max())
    if not 0 <= low <= high <= 255:
        raise InputError(f"The values of {file} run from {low:g} to {high:g}. Give them from 0 to 255, or from 0 to 1.")
    scale = 255 if images.dtype.kind in "bf" and high <= 1 else 1
    return np.stack([(image.astype(np.float32) * scale).round().astype(np.uint8) for image in images])


def _names(labels: NDArray[Any], classes: NDArray[Any] | None, count: int, file: str) -> list[str]:
    if labels.size != count:
        raise InputError(f"{file} has {count:,} images, but labels of {list(labels.shape)}. Give one for each.")
    labels = labels.ravel()
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    if classes is not None and labels.dtype.kind in "iu":
        if labels.min() < 0 or labels.max() >= classes.size:
            raise InputError(
                f"{file} has {classes.size:,} class_names, but labels from {labels.min()} to {labels.max()}."
            )
        labels = classes.ravel()[labels]
    return [own.decode(errors="replace") if isinstance(own, bytes) else str(own) for own in labels.tolist()]


@contextmanager
def _blaming_arrays(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TokenError):
        raise InputError(f"{name} is a damaged or incomplete .npz file. Save it again.") from None
