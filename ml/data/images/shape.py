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
    """The size and the colours of images. In a recipe it is automatic: that of the corpus."""

    height: Integer = Field(ge=1, le=2**16)
    """The height in pixels."""
    width: Integer = Field(ge=1, le=2**16)
    """The width in pixels."""
    channels: Channels
    """The number of channels: 1 for grey, and 3 for colour."""

    def __str__(self) -> str:
        return f"{self.size} in {'grey' if self.channels == 1 else 'colour'}"

    @property
    def size(self) -> str:
        """The width and the height as users write them, such as `32x32`."""
        return f"{self.width}x{self.height}"

    @property
    def dimensions(self) -> int:
        """The number of values in one image."""
        return self.height * self.width * self.channels


class ImageFacts(Settings):
    """The shape and the labels of a corpus's images."""

    shape: ImageShape
    labels: list[Text] = Field([])
    """The classes that the images have, in order."""
    unlabelled: int = 0
    """The number of images that have no label."""


def is_picture(member: str) -> bool:
    """Return whether a member of an archive is a PNG or JPEG file, by its name."""
    return PurePosixPath(member).suffix.lower() in {".png", ".jpg", ".jpeg"}


def is_clutter(member: str) -> bool:
    """Return whether a member of an archive is one of the hidden files that a desktop leaves in a folder."""
    parts = member.replace("\\", "/").split("/")
    is_hidden = any(part == "__MACOSX" or (part.startswith(".") and part.strip(".")) for part in parts)
    return is_hidden or parts[-1].lower() in {"thumbs.db", "desktop.ini"}


def is_npz(members: Sequence[str]) -> bool:
    """Return whether a zip archive with these members is an .npz file of NumPy."""
    return bool(members) and all(member.endswith(".npy") for member in members)


def holds_images(members: Sequence[str]) -> bool:
    """Return whether at least half of an archive's members are pictures. Each may have a file of notes beside it."""
    files = [member for member in members if not is_clutter(member)]
    picture_files = [member for member in files if is_picture(member)]
    return 2 * len(picture_files) >= max(len(files), 1)
