"""The lines of a user's text file."""

import io
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import regex

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.encodings import Encoding, codec_name, detect_encoding
from tolmach.ml.data.files.input_file import FileLimits, InputFile

_HEAP = regex.compile(r"(\p{M}{100,})")
_CHUNK_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str  # what the user calls it


class DecodedFile:
    """A source whose encoding is settled."""

    def __init__(self, source: InputFile, encoding: str | None = None) -> None:
        self.source, self.name, self.limits = source, source.name, source.limits
        with source.open() as stream:
            self.encoding = Encoding(codec_name(encoding)) if encoding else detect_encoding(stream)

    def chunks(self) -> Iterator[str]:
        with self._open("\n") as text:
            while chunk := text.read(_CHUNK_CHARACTERS):
                yield chunk

    def lines(self) -> Iterator[str]:
        """LF and CRLF end one, or CR in a file with no LF. A BOM is not text."""
        end = "\n" if any("\n" in chunk for chunk in self.chunks()) else "\r"
        with self._open(end) as text:
            yield from _checked_lines(text, end, self.name, self.encoding.name, self.limits)

    @contextmanager
    def _open(self, newline: str) -> Iterator[IO[str]]:
        with self.source.open() as stream:
            try:  # Bad bytes become surrogates, to be reported with their line.
                yield io.TextIOWrapper(stream, self.encoding.name, "surrogateescape", newline)
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not valid {self.encoding.name.upper()}. Save it as UTF-8, or name its `encoding`."
                ) from None


def composed(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """An accent and its letter as one character, as most systems write them."""
    if len(text) < 1000:
        return unicodedata.normalize(form, text)
    # Sorting a heap of accents takes the square of their number, so one that no language has stays as it is.
    return "".join(own if n % 2 else unicodedata.normalize(form, own) for n, own in enumerate(_HEAP.split(text)))


def read_lines(file: TextFile, limits: FileLimits) -> Iterator[str]:
    """Yield a file's lines as an import would read them."""
    return map(composed, DecodedFile(InputFile(file.path, file.name, limits)).lines())


def stream_lines(stream: IO[bytes], name: str, limits: FileLimits) -> Iterator[str]:
    """A terminal's lines as they are typed. Any other stream is saved first, since its end may decide its encoding."""
    if stream.isatty():
        typed = io.TextIOWrapper(stream, "utf-8", "surrogateescape", "\n")
        yield from map(composed, _checked_lines(typed, "\n", name, "utf-8", limits))
        return
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        yield from read_lines(TextFile(Path(copy.name), name), limits)


def _checked_lines(text: IO[str], end: str, name: str, encoding: str, limits: FileLimits) -> Iterator[str]:
    number = 0
    # Files joined with `cat` have a BOM at the start of later lines too.
    while line := text.readline(limits.line_characters + len("\ufeff\r\n")).removeprefix("\ufeff"):
        if (number := number + 1) > limits.lines:
            raise InputError(f"{name} has more than {limits.lines:,} lines. Split it.")
        line = line[:-2] if line.endswith("\r\n") else line.removesuffix(end)
        if fault := _fault(line, encoding, limits):
            raise InputError(f"Line {number:,} of {name} {fault}")
        yield line


def _fault(line: str, encoding: str, limits: FileLimits) -> str | None:
    if "\0" in line:
        return "contains a NUL byte, so the file is not text. Save it as UTF-8, or name its `encoding`."
    try:
        line.encode()
    except UnicodeEncodeError as error:
        byte = ord(line[error.start]) & 0xFF
        return f"is not valid {encoding.upper()} (byte 0x{byte:02X}). Save the file as UTF-8, or name its `encoding`."
    if len(line) > limits.line_characters:
        return f"has more than {limits.line_characters:,} characters. Put one sentence on each line."
    return None
