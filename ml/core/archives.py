"""Reading zip archives that cannot be trusted. Every reader of a zip goes through `open_zip`.

An archive may be damaged or encrypted, unpack to far more than it weighs, or have names such as `../../etc/passwd`.
The first three raise an `InputError` that says so, and no name ever leads out of the folder that the caller chose.
"""

import errno
import lzma
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tolmach.ml.core.errors import InputError

ZipMember = zipfile.ZipInfo

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")  # the second starts an empty archive
_ENCRYPTED_FLAG = 0x1
_UTF8_NAME_FLAG = 0x800
_RATIO_EXEMPT_BYTES = 100_000_000  # a small file may pack as well as it likes
_DAMAGE_ERRORS = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_BAD_NAME_ERRNOS = {errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST}


@dataclass(frozen=True)
class SizeLimit:
    """How large a packed file may become when it is unpacked."""

    max_bytes: int
    advice: str
    """The sentence that tells the user what to do about a file of more than `max_bytes`."""
    max_ratio: int | None = None
    """How many times its own size a file may unpack to, once that is over 100 MB."""

    def check(self, name: str, packed_bytes: int, unpacked_bytes: int) -> None:
        """Raise `InputError` if the file that the user calls `name` unpacks to too much."""
        if unpacked_bytes > self.max_bytes:
            raise InputError(f"{name} has more than {self.max_bytes:,} bytes when unpacked. {self.advice}")
        if self.max_ratio is not None and unpacked_bytes > max(_RATIO_EXEMPT_BYTES, self.max_ratio * packed_bytes):
            raise InputError(
                f"{name} unpacks to more than {self.max_ratio:,} times its size, which real text does not. "
                "If it is sound, give it unpacked."
            )


class ZipArchive:
    """An open zip archive that has passed the checks of `open_zip`. Damage that shows later raises `InputError`."""

    def __init__(self, zip_file: zipfile.ZipFile, members: list[ZipMember], name: str, kind: str) -> None:
        self.name = name
        self.members = members  # the files, without the folders
        self._zip_file = zip_file
        self._kind = kind

    @contextmanager
    def open(self, member: ZipMember | str) -> Iterator[IO[bytes]]:
        """Yield a stream of a member's bytes. Raise `KeyError` if the archive has no member of that name."""
        with reporting_damage(self.name, self._kind), self._zip_file.open(member) as stream:
            yield stream

    def read(self, member: ZipMember | str) -> bytes:
        """Return all of a member's bytes. Raise `KeyError` if the archive has no member of that name."""
        with self.open(member) as stream:
            return stream.read()

    def copy(self, member: ZipMember, destination: Path) -> None:
        """Write a member to a file of the caller's choosing, whatever its name in the archive."""
        with self.open(member) as stream, destination.open("wb") as file:
            shutil.copyfileobj(stream, file)

    def extract_all(self, folder: Path) -> None:
        """Write every member into `folder` under its own name, less any `..` or leading slash. No link is made."""
        try:
            with reporting_damage(self.name, self._kind):
                self._zip_file.extractall(folder, self.members)
        except OSError as error:
            if error.errno not in _BAD_NAME_ERRNOS:
                raise
            raise InputError(
                f"{self.name} has a member whose name cannot be a path ({error.strerror}). Pack it again."
            ) from None


@contextmanager
def open_zip(
    file: Path | IO[bytes],
    name: str,
    limit: SizeLimit,
    select: Callable[[str], bool] = lambda _: True,
    kind: str = "zip",
) -> Iterator[ZipArchive]:
    """Open a zip archive for reading. Raise `InputError` if it is damaged or encrypted, or unpacks to too much.

    `name` and `kind` are what messages call the file and its format. Only the members whose names `select` accepts
    are listed, and count towards the limit.
    """
    with reporting_damage(name, kind):
        zip_file = zipfile.ZipFile(file)
    with zip_file:
        if "" in zip_file.namelist():
            raise _damaged(name, kind)
        members = [member for member in zip_file.infolist() if not member.is_dir() and select(member.filename)]
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise InputError(f"{name} is encrypted. Pack it again without a password.")
        packed_bytes = file.stat().st_size if isinstance(file, Path) else file.seek(0, 2)
        # zipfile never reads more than a member declares, so the declared sizes can be trusted.
        limit.check(name, packed_bytes, sum(member.file_size for member in members))
        yield ZipArchive(zip_file, members, name, kind)


def starts_like_zip(path: Path) -> bool:
    """Return whether a file begins as a zip archive does, even if the rest of it is damaged."""
    with path.open("rb") as file:
        return file.read(4) in _ZIP_MAGIC


def member_name(member: ZipMember) -> str:
    """Return a member's name as its author saw it, with `/` between folders and with accents composed."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME_FLAG:
        with suppress(UnicodeError):  # macOS and `zip` write UTF-8 without saying so
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


@contextmanager
def reporting_damage(name: str, kind: str) -> Iterator[None]:
    """Turn what a decompressor raises for bad bytes into an `InputError`. `kind` is the format, such as `gzip`."""
    try:
        yield
    except NotImplementedError:
        raise InputError(f"{name} is packed by a rare method of zip. Pack it again with Deflate.") from None
    except _DAMAGE_ERRORS as error:
        # A bad offset gives EINVAL. Any other error number is the disk's fault, and not the file's.
        if getattr(error, "errno", None) not in {None, errno.EINVAL}:
            raise
        raise _damaged(name, kind) from None


def _damaged(name: str, kind: str) -> InputError:
    return InputError(f"{name} is a damaged or incomplete {kind} file. Pack it again.")
