"""What the rest of Tolmach knows of images: their shape, and how to tell an archive of them."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tolmach.ml.core.settings import Integer, Settings, Text

MAX_SIDE = 256
MAX_IMAGES = 1_000_000
MAX_LABELS = 1000
MAX_LABEL_CHARACTERS = 200

ImageLabel = Annotated[Text, Field(max_length=MAX_LABEL_CHARACTERS)]
Channels = Annotated[Literal[1, 3], BeforeValidator(lambda value: {"1": 1, "3": 3}.get(str(value), str(value)))]


class ImageShape(Settings):
    """Of the images. In a recipe, automatic: the corpus's."""

    height: Integer = Field(ge=1, le=2**16)
    """In pixels."""
    width: Integer = Field(ge=1, le=2**16)
    """Likewise."""
    channels: Channels
    """1 for grey, and 3 for colour."""

    def __str__(self) -> str:
        return f"{self.size} in {'grey' if self.channels == 1 else 'colour'}"

    @property
    def size(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def dimensions(self) -> int:
        return self.height * self.width * self.channels


class ImageFacts(Settings):
    shape: ImageShape
    labels: list[Text] = Field([])
    """The classes that the images have, in order."""
    unlabelled: int = 0
    """Images that have none."""


def is_picture(member: str) -> bool:
    return PurePosixPath(member).suffix.lower() in {".png", ".jpg", ".jpeg"}


def is_clutter(member: str) -> bool:
    """What a desktop leaves in a folder."""
    parts = member.replace("\\", "/").split("/")
    hidden = any(part == "__MACOSX" or (part.startswith(".") and part.strip(".")) for part in parts)
    return hidden or parts[-1].lower() in {"thumbs.db", "desktop.ini"}


def is_npz(members: Sequence[str]) -> bool:
    return bool(members) and all(member.endswith(".npy") for member in members)


def holds_images(members: Sequence[str]) -> bool:
    """Of a zip archive, in which each image may have a file of notes beside it."""
    own = [member for member in members if not is_clutter(member)]
    return 2 * sum(map(is_picture, own)) >= max(len(own), 1)
