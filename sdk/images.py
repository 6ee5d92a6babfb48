"""The operations of models of images, from Python."""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tolmach.connection import Connection

Document = dict[str, Any]
ImageFile = bytes | str | os.PathLike[str]  # of PNG or JPEG, or its path
Image = ImageFile | tuple[ImageFile, str]  # with its label


class ImageOperations:
    """`options` are further fields of the request. In an answer, each image is the bytes of a PNG file."""

    def __init__(self, service: Connection) -> None:
        self._service = service

    def describe(self, model: str) -> Document:
        return self._service.call("GET", "images", "models", model)

    def score(self, model: str, images: Sequence[Image], **options: Any) -> Document:
        return self._call("score", model, options, images)

    def synthesize(self, model: str, **options: Any) -> Document:
        return self._call("synthesize", model, options)

    def encode(self, model: str, images: Sequence[Image], **options: Any) -> Document:
        return self._call("encode", model, options, images)

    def decode(self, model: str, codes: Sequence[Mapping[str, Any]]) -> Document:
        return self._call("decode", model, {"codes": codes})

    def switch(self, model: str, first: Image, second: Image, **options: Any) -> Document:
        return self._call("switch", model, options, [first, second])

    def interpolate(self, model: str, first: Image, second: Image, **options: Any) -> Document:
        return self._call("interpolate", model, options, [first, second])

    def attention(self, model: str, image: Image, **options: Any) -> Document:
        return self._call("attention", model, options, [image])

    def _call(self, operation: str, model: str, options: Document, images: Sequence[Image] | None = None) -> Document:
        if isinstance(images, bytes | str | os.PathLike):
            images = [images]
        given = {} if images is None else {"images": list(map(_given, images))}
        answer = self._service.call("POST", "images", operation, body={"model": model, **given, **options})
        if "images" in answer:
            answer["images"] = list(map(base64.b64decode, answer["images"]))
        if "rows" in answer:
            answer["rows"] = [list(map(base64.b64decode, row)) for row in answer["rows"]]
        return answer


def _given(image: Image) -> Document:
    file, label = image if isinstance(image, tuple) else (image, None)
    content = file if isinstance(file, bytes) else Path(file).read_bytes()
    return {"image": base64.b64encode(content).decode(), "label": label}
