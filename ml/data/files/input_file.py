"""The bytes of a user's file, out of whatever it is packed in, and the limits on what reading it may cost."""

import bz2
import gzip
import io
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tolmach.ml.core.archives import SizeLimit, ZipArchive, open_zip, reporting_damage, starts_like_zip
from tolmach.ml.core.errors import InputError

# Each compression's first bytes as a pattern, and the function that opens it.
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
# The first bytes of formats that cannot be read, and what the user is told that the file is.
_UNREADABLE = {
    rb"PK\x03\x04": "a zip archive or an Office file. Unpack it, or save it as text",
    rb".{257}ustar(  )?\x00": "a tar archive. Unpack it, or pack its files as zip",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "packed with 7z, RAR or zstd. Use gzip, bzip2, xz or zip",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as XLSX without a password",
    rb"\x89PNG\r\n|\xff\xd8\xff|\x93NUMPY": "one picture or array. Pack images as a zip, or save them as .npz",
    rb"%PDF-\d": "a PDF. Give its text",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled gettext catalogue. Give the PO file",
}
_BUFFER_BYTES = 1 << 16


@dataclass(frozen=True)
class FileLimits:
    """How much a user's file may ask of the machine that reads it."""

    line_characters: int = 100_000
    unpacked_bytes: int = 50_000_000_000
    unpack_ratio: int = 200  # text packs about 4 to 1, and XML up to 50 to 1
    xml_depth: int = 100
    lines: int = sys.maxsize  # of a text file
    cells: int = sys.maxsize  # of a workbook's sheet

    @property
    def unpacked_size(self) -> SizeLimit:
        """The limits on bytes and on their ratio, as one."""
        return SizeLimit(self.unpacked_bytes, "Split it.", self.unpack_ratio)


@dataclass(frozen=True)
class InputFile:
    """A user's file, or one member of a user's zip archive. It can be opened again and again."""

    path: Path
    name: str  # what the user calls it
    limits: FileLimits
    member: str | None = None  # its name within the archive at `path`, which is never used as a path

    @property
    def bare_name(self) -> PurePosixPath:
        """The file's name without the ending of its compression: `train.de` for `train.de.gz`."""
        return PurePosixPath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", self.name))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield a stream of the unpacked bytes. Raise `InputError` for damage, too many bytes or a foreign format."""
        with ExitStack() as stack:
            stream: Any
            if self.member is None:
                stream = stack.enter_context(self.path.open("rb"))
            else:
                archive = stack.enter_context(self.open_zip())
                stream = stack.enter_context(archive.open(self.member))
            start = stream.peek(16)
            packing = "zip"
            for compression, (magic, decompress) in _COMPRESSIONS.items():
                if re.match(magic, start):
                    packing = compression
                    stream = stack.enter_context(decompress(stream))
            unpacked = io.BufferedReader(_BoundedStream(stream, self, packing), _BUFFER_BYTES)
            for magic, description in _UNREADABLE.items():
                if re.match(magic, unpacked.peek(), re.DOTALL):
                    raise InputError(f"{self.name} is {description}.")
            yield unpacked

    def is_zip(self) -> bool:
        """Return whether this is a zip archive. One within another does not count, because it is never opened."""
        return self.member is None and starts_like_zip(self.path)

    def open_zip(self, kind: str = "zip") -> AbstractContextManager[ZipArchive]:
        """Open the file as a zip archive, within the limits. `kind` is what messages call its format."""
        return open_zip(self.path, self.name, self.limits.unpacked_size, kind=kind)

    def members(self) -> list["InputFile"]:
        """Return the files in this zip archive."""
        with self.open_zip() as archive:
            return [InputFile(self.path, member.filename, self.limits, member.filename) for member in archive.members]


class _BoundedStream(io.RawIOBase):
    """Passes on the bytes of a stream, and raises `InputError` once they are too many or turn out to be damaged."""

    def __init__(self, stream: IO[bytes], file: InputFile, packing: str) -> None:
        self._stream = stream
        self._name = file.name
        self._limit = file.limits.unpacked_size
        self._packing = packing
        self._packed_bytes = file.path.stat().st_size
        self._read_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reporting_damage(self._name, self._packing):
            chunk = self._stream.read(len(buffer))
        self._read_bytes += len(chunk)
        self._limit.check(self._name, self._packed_bytes, self._read_bytes)
        buffer[: len(chunk)] = chunk
        return len(chunk)
