"""The bytes of a user's file, out of whatever it is packed in. No name in an archive is ever used as a path."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tolmach.ml.core.errors import InputError

_FREE_OF_RATIO_BYTES = 100_000_000  # a small file may pack as well as it likes


@dataclass(frozen=True)
class FileLimits:
    line_characters: int = 100_000
    unpacked_bytes: int = 50_000_000_000
    unpack_ratio: int = 200  # text packs about 4 to 1, and XML up to 50 to 1
    xml_depth: int = 100
    lines: int = sys.maxsize  # of text
    cells: int = sys.maxsize  # of a sheet

    def check_size(self, name: str, packed: int, unpacked: int) -> None:
        if unpacked > self.unpacked_bytes:
            raise InputError(f"{name} has more than {self.unpacked_bytes:,} bytes when unpacked. Split it.")
        if unpacked > max(_FREE_OF_RATIO_BYTES, self.unpack_ratio * packed):
            raise InputError(
                f"{name} unpacks to more than {self.unpack_ratio:,} times its size, which real text does not. "
                "If it is sound, give it unpacked."
            )


ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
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
class InputFile:
    """A file, or a member of a zip archive. It can be opened again and again."""

    path: Path
    name: str
    limits: FileLimits
    member: str | None = None

    @property
    def bare_name(self) -> PurePosixPath:
        """Without the ending of its compression."""
        return PurePosixPath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", self.name))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            packing = "zip"
            with blaming_damage(self.name, packing):
                if self.member is not None:
                    stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
                start = stream.peek(16)
            for kind, (magic, opener) in _COMPRESSIONS.items():
                if re.match(magic, start):
                    packing, stream = kind, stack.enter_context(opener(stream))
            unpacked = io.BufferedReader(_Bounded(stream, self, packing), _BUFFER_BYTES)
            for magic, what in _UNREADABLE.items():
                if re.match(magic, unpacked.peek(), re.DOTALL):
                    raise InputError(f"{self.name} is {what}.")
            yield unpacked

    def is_zip(self) -> bool:
        with self.path.open("rb") as file:
            return self.member is None and file.read(4) in ZIP_MAGIC

    def members(self) -> list["InputFile"]:
        """Of a zip archive. zipfile reads no more than the sizes that it declares, so these can be trusted."""
        with blaming_damage(self.name, "zip"), zipfile.ZipFile(self.path) as archive:
            if "" in archive.namelist():
                raise zipfile.BadZipFile
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(f"{self.name} is encrypted. Pack it again without a password.")
        self.limits.check_size(self.name, self.path.stat().st_size, sum(entry.file_size for entry in entries))
        return [InputFile(self.path, entry.filename, self.limits, entry.filename) for entry in entries]


class _Bounded(io.RawIOBase):
    def __init__(self, stream: IO[bytes], source: InputFile, packing: str) -> None:
        self._stream, self._source, self._packing = stream, source, packing
        self._packed_bytes, self._read_bytes = source.path.stat().st_size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with blaming_damage(self._source.name, self._packing):
            chunk = self._stream.read(len(buffer))
        self._read_bytes += len(chunk)
        self._source.limits.check_size(self._source.name, self._packed_bytes, self._read_bytes)
        buffer[: len(chunk)] = chunk
        return len(chunk)


@contextmanager
def blaming_damage(name: str, packing: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise InputError(f"{name} is packed by a rare method of zip. Pack it again with Deflate.") from None
    except (OSError, EOFError, UnicodeDecodeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None) not in {None, 22}:  # the disk's fault, unless a bad offset has led there
            raise
        raise InputError(f"{name} is a damaged or incomplete {packing} file. Pack it again.") from None
