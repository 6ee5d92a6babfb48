"""Between picture files and arrays. Pixels are bytes, [height, width, channels]."""

import io
import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.images.shape import ImageShape

Pixels = NDArray[np.uint8]

MAX_FILE_PIXELS = 50_000_000  # before any resizing
_GREY_MODES = {"1", "L", "LA", "I", "I;16"}
_ORIENTATION = 0x0112  # a tag of EXIF
_TURNS = {  # by its value. From 5 on, they swap the sides.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_GAP = 2


@contextmanager
def opened(file: IO[bytes], name: str) -> Iterator[Image.Image]:
    """Only its header has been read."""
    too_large = InputError(f"{name} has more than {MAX_FILE_PIXELS:,} pixels. Make it smaller.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit is lower
            picture = Image.open(file, formats=["PNG", "JPEG"])
        if picture.width * picture.height > MAX_FILE_PIXELS:
            raise too_large
        yield picture
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(f"{name} is not a PNG or JPEG image. Save it as one of those.") from None
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        if getattr(error, "errno", None):  # the disk's fault
            raise
        raise InputError(f"{name} is a damaged or incomplete image. Save it again.") from None


def _turn(picture: Image.Image) -> Image.Transpose | None:
    return _TURNS.get(picture.getexif().get(_ORIENTATION, 1))


def shape_of(picture: Image.Image) -> ImageShape:
    """As it is shown, which a camera's note may turn."""
    turned = _turn(picture) in [_TURNS[n] for n in range(5, 9)]
    width, height = picture.size[::-1] if turned else picture.size
    palette = picture.getpalette() if picture.mode == "P" else None
    grey = picture.mode in _GREY_MODES or bool(palette and palette[0::3] == palette[1::3] == palette[2::3])
    return ImageShape(height=height, width=width, channels=1 if grey else 3)


def pixels_of(picture: Image.Image, shape: ImageShape) -> Pixels:
    """Laid on white where it is transparent. One of another size is scaled to cover the shape, and cut at its edges."""
    if (turn := _turn(picture)) is not None:  # ImageOps would also rewrite the EXIF, and fail on any odd tag
        picture = picture.transpose(turn)
    if picture.mode in {"I", "I;16"}:  # Pillow would clip 16 bits, and not scale them
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("L" if shape.channels == 1 else "RGB")
    if picture.size != (shape.width, shape.height):
        picture = ImageOps.fit(picture, (shape.width, shape.height), Image.Resampling.LANCZOS)
    return np.asarray(picture).reshape(shape.height, shape.width, shape.channels)


def picture_of(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def png(pixels: Pixels) -> bytes:
    picture_of(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def grid(images: Sequence[Pixels] | Pixels, columns: int) -> Pixels:
    """Row by row, with white between them."""
    (height, width, channels), rows = images[0].shape, math.ceil(len(images) / columns)
    sheet = np.full((rows * (height + _GAP) - _GAP, columns * (width + _GAP) - _GAP, channels), 255, np.uint8)
    for n, image in enumerate(images):
        top, left = n // columns * (height + _GAP), n % columns * (width + _GAP)
        sheet[top : top + height, left : left + width] = image
    return sheet
