"""Converting between PNG or JPEG files and arrays of pixels, which are bytes, [height, width, channels]."""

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
_TRANSPOSITIONS = {  # by its value
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = [_TRANSPOSITIONS[orientation] for orientation in range(5, 9)]  # which swap the width and the height
_GAP = 2  # pixels between the images of a grid


@contextmanager
def opened(file: IO[bytes], name: str) -> Iterator[Image.Image]:
    """Yield the picture of a PNG or JPEG file, of which only the header has been read.

    Raises `InputError` if it is too large or of another format, or turns out to be damaged within the block.
    """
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


def _transposition(picture: Image.Image) -> Image.Transpose | None:
    """Return how a camera's note says that the picture is to be turned or mirrored, if at all."""
    return _TRANSPOSITIONS.get(picture.getexif().get(_ORIENTATION, 1))


def shape_of(picture: Image.Image) -> ImageShape:
    """Return the shape of a picture as it is shown, which a camera's note may turn."""
    width, height = picture.size[::-1] if _transposition(picture) in _SIDEWAYS else picture.size
    palette = picture.getpalette() if picture.mode == "P" else None
    is_grey = picture.mode in _GREY_MODES or bool(palette and palette[0::3] == palette[1::3] == palette[2::3])
    return ImageShape(height=height, width=width, channels=1 if is_grey else 3)


def pixels_of(picture: Image.Image, shape: ImageShape) -> Pixels:
    """Return a picture's pixels in this shape, on white where it is transparent.

    A picture of another size is scaled to cover the shape, and cut at its edges.
    """
    transposition = _transposition(picture)
    if transposition is not None:  # ImageOps would also rewrite the EXIF, and fail on any odd tag
        picture = picture.transpose(transposition)
    if picture.mode in {"I", "I;16"}:  # Pillow would clip 16 bits, and not scale them
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("L" if shape.channels == 1 else "RGB")
    if picture.size != (shape.width, shape.height):
        picture = ImageOps.fit(picture, (shape.width, shape.height), Image.Resampling.LANCZOS)
    return np.asarray(picture).reshape(shape.height, shape.width, shape.channels)


def picture_of(pixels: Pixels) -> Image.Image:
    """Return an array of pixels as a picture of Pillow's."""
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def png(pixels: Pixels) -> bytes:
    """Return an array of pixels as the bytes of a PNG file."""
    file = io.BytesIO()
    picture_of(pixels).save(file, "PNG")
    return file.getvalue()


def grid(images: Sequence[Pixels] | Pixels, columns: int) -> Pixels:
    """Return one image that shows all of these, row by row and with white between them."""
    height, width, channels = images[0].shape
    rows = math.ceil(len(images) / columns)
    sheet = np.full((rows * (height + _GAP) - _GAP, columns * (width + _GAP) - _GAP, channels), 255, np.uint8)
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        top, left = row * (height + _GAP), column * (width + _GAP)
        sheet[top : top + height, left : left + width] = image
    return sheet
