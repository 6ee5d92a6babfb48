"""The operations of models of images, from Python."""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tolmach.connection import Connection

JsonObject = dict[str, Any]
ImageFile = bytes | str | os.PathLike[str]  # the bytes of a PNG or JPEG file, or its path
Image = ImageFile | tuple[ImageFile, str]  # alone, or with its label


class ImageOperations:
    """What a model of images can do, as `Client.images`.

    `options` are further fields of the request. In an answer, each image is the bytes of a PNG file.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def describe(self, model: str) -> JsonObject:
        """Return the shape and the labels of the model's images, and the operations that it supports."""
        return self._connection.call("GET", "images", "models", model)

    def score(self, model: str, images: Sequence[Image], **options: Any) -> JsonObject:
        """Score each image, in `bits_per_dim`."""
        return self._call("score", model, options, images)

    def synthesize(self, model: str, **options: Any) -> JsonObject:
        """Draw new `images` from the model. `options` may have `count`, `temperature`, `label` and `seed`."""
        return self._call("synthesize", model, options)

    def encode(self, model: str, images: Sequence[Image], **options: Any) -> JsonObject:
        """Turn each image into its `codes`, a global and a local one."""
        return self._call("encode", model, options, images)

    def decode(self, model: str, codes: Sequence[Mapping[str, Any]]) -> JsonObject:
        """Turn codes, as `encode` gives them, into `images`."""
        return self._call("decode", model, {"codes": codes})

    def switch(self, model: str, first: Image, second: Image, **options: Any) -> JsonObject:
        """Redraw each of two images with the other's global code."""
        return self._call("switch", model, options, [first, second])

    def interpolate(self, model: str, first: Image, second: Image, **options: Any) -> JsonObject:
        """Draw `rows` of images whose codes lie between those of two images."""
        return self._call("interpolate", model, options, [first, second])

    def attention(self, model: str, image: Image, **options: Any) -> JsonObject:
        """Return `maps` that show for each coupling layer where in the image the global code takes effect."""
        return self._call("attention", model, options, [image])

    def _call(
        self, operation: str, model: str, options: JsonObject, images: Sequence[Image] | None = None
    ) -> JsonObject:
        """Post an operation, with the images of its request and of its answer converted to and from Base64."""
        if isinstance(images, bytes | str | os.PathLike):
            images = [images]
        body: JsonObject = {"model": model}
        if images is not None:
            body["images"] = [_encode_image(image) for image in images]
        answer = self._connection.call("POST", "images", operation, body=body | options)
        if "images" in answer:
            answer["images"] = list(map(base64.b64decode, answer["images"]))
        if "rows" in answer:
            answer["rows"] = [list(map(base64.b64decode, row)) for row in answer["rows"]]
        return answer


def _encode_image(image: Image) -> JsonObject:
    """Return an image as a request holds it: its file in Base64, and its label."""
    file, label = image if isinstance(image, tuple) else (image, None)
    content = file if isinstance(file, bytes) else Path(file).read_bytes()
    return {"image": base64.b64encode(content).decode(), "label": label}
