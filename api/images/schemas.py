"""The requests and answers of models of images. Pictures travel as Base64."""

import base64
import binascii
from typing import Annotated

from pydantic import AfterValidator, Field, PlainSerializer, WithJsonSchema

from tolmach.api.http.schemas import Label
from tolmach.api.translation.schemas import CheckpointUsed
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.data.images.shape import MAX_SIDE, ImageLabel, ImageShape

MAX_IMAGE_REQUEST_BYTES = 20_000_000
_MAX_IMAGES = 64  # in one request


def decode_base64(text: str) -> bytes:
    """Return the bytes that a Base64 text or a data URL holds."""
    without_prefix = text.split("base64,")[-1]
    try:
        return base64.b64decode("".join(without_prefix.split()), validate=True)
    except (binascii.Error, ValueError):
        raise field_error("Give the bytes of a PNG or JPEG file in Base64, or as a data URL.") from None


def _require_base64(text: str) -> str:
    decode_base64(text)
    return text


Png = Annotated[
    bytes, PlainSerializer(lambda file: base64.b64encode(file).decode(), str), WithJsonSchema({"type": "string"})
]
Seed = Annotated[Integer, Field(ge=0, lt=2**32)]
Coordinate = Annotated[Number, Field(ge=-1e30, le=1e30)]
Plane = Annotated[list[Annotated[list[Coordinate], Field(max_length=MAX_SIDE)]], Field(max_length=MAX_SIDE)]


class GivenImage(Settings):
    """One image in a request."""

    image: Annotated[str, Field(max_length=MAX_IMAGE_REQUEST_BYTES), AfterValidator(_require_base64)]
    """A PNG or JPEG file, in Base64 or as a data URL."""
    label: ImageLabel | None = None
    """The image's label, for a model whose global code is made of labels."""


class ImageModelRequest(Settings):
    """A request to a model of images."""

    model: Label
    """The model of images, as `NAME`, `NAME:VERSION` or `NAME@CHECKPOINT`."""


class ImagesRequest(ImageModelRequest):
    """A request that brings images for the model to read."""

    images: list[GivenImage] = Field(min_length=1, max_length=_MAX_IMAGES)
    """The images."""
    fit: bool = False
    """Whether to scale and crop the images to the model's size, and to make them grey if the model is for grey ones."""


class ImageScoreRequest(ImagesRequest):
    """Images to score."""

    num_samples: Integer = Field(1, ge=1, le=64)
    """The number of draws over which a Wolf model's bound is averaged."""


class EncodeRequest(ImagesRequest):
    """Images to turn into codes."""

    sample_posterior: bool = False
    """Whether to draw the global code from the posterior, instead of taking its mean."""
    seed: Seed | None = None
    """A seed that makes the draws the same each time."""


class SwitchRequest(ImagesRequest):
    """Two images whose global codes are to be exchanged."""

    images: list[GivenImage] = Field(min_length=2, max_length=2)
    """The two images."""


class InterpolateRequest(SwitchRequest):
    """Two images to interpolate between."""

    steps: Integer = Field(5, ge=2, le=16)
    """The number of rows and of columns in the grid, the two ends included."""


class ImageAttentionRequest(ImagesRequest):
    """An image for which to map the model's attention."""

    images: list[GivenImage] = Field(min_length=1, max_length=1)
    """The one image."""


class Codes(Settings):
    """The two latent codes of one image."""

    global_code: list[Coordinate] = Field(max_length=2048)
    """The vector that describes the image as a whole."""
    local_code: list[Plane] = Field(max_length=3)
    """The code of the image's details, with the shape [channels, height, width]."""


class DecodeRequest(ImageModelRequest):
    """Codes to turn into images."""

    codes: list[Codes] = Field(min_length=1, max_length=_MAX_IMAGES)
    """The codes of each image, as `/images/encode` gives them."""


class SynthesizeRequest(ImageModelRequest):
    """How many images to draw from a model, and how."""

    count: Integer = Field(1, ge=1, le=_MAX_IMAGES)
    """The number of images to draw."""
    temperature: Number = Field(1, ge=0, le=10)
    """The sampling temperature. Below 1, the images are smoother. In a Wolf model it scales only the local code."""
    label: ImageLabel | None = None
    """The label to draw images of, for a model whose code is made of labels. If it is left out, each draws its own."""
    seed: Seed | None = None
    """A seed that makes the images the same each time."""


class ImageModelView(CheckpointUsed):
    """The images that a model takes, and what it can do with them."""

    family: str
    shape: ImageShape
    n_bits: int
    """The bits of each colour value that the model has learned."""
    labels: list[str]
    operations: list[str]
    """The routes under `/images` that the model supports."""


class ImageScoreAnswer(CheckpointUsed):
    """The score of each image, in order."""

    bits_per_dim: list[float | None]
    """The bits per dimension of each image, or null where that is not finite."""


class CodesAnswer(CheckpointUsed):
    """The codes of each image, in order."""

    codes: list[Codes]


class ImagesAnswer(CheckpointUsed):
    """Images, each a PNG file in Base64."""

    images: list[Png]


class GridAnswer(CheckpointUsed):
    """A grid of images, each a PNG file in Base64."""

    rows: list[list[Png]]


class ImageAttentionAnswer(CheckpointUsed):
    """Where in an image the global code takes effect."""

    maps: list[list[list[float]]]
    """For each coupling layer, weights of the shape [height, width] that sum to 1."""
