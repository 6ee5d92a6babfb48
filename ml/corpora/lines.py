"""The lines of a user's text file."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tolmach.ml.errors import InputError

_GZIP = b"\x1f\x8b"
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKED_ENCODINGS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_OTHER_CONTAINERS = {b"PK\x03\x04": "a zip archive or an Office file", b"\xfd7zXZ\0": "an xz archive"}


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str  # what the user calls it


@dataclass(frozen=True)
class Limits:
    line_characters: int = 100_000
    file_characters: int = 50_000_000_000  # after unpacking


def read_lines(file: TextFile, limits: Limits) -> Iterator[str]:
    with file.path.open("rb") as stream:
        yield from stream_lines(stream, file.name, limits)


def stream_lines(stream: io.BufferedReader, name: str, limits: Limits) -> Iterator[str]:
    """The lines of plain or gzipped text. Only LF and CRLF end one, and a BOM is not text."""
    try:
        unpacked = gzip.GzipFile(fileobj=stream) if stream.peek().startswith(_GZIP) else stream
        with _as_text(unpacked, name) as text:
            yield from _checked_lines(text, name, limits)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged or incomplete gzip file. Pack it again.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not valid {error.encoding.upper()}. Save it as UTF-8.") from None


def _as_text(stream: io.BufferedReader | gzip.GzipFile, name: str) -> IO[str]:
    head = stream.peek(8)
    for magic, container in _OTHER_CONTAINERS.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {container}. Give plain text, one sentence a line, or a .gz of it.")
    for marks, encoding in _MARKED_ENCODINGS.items():
        if head.startswith(marks):
            return io.TextIOWrapper(stream, encoding, newline="\n")
    # Bad bytes become surrogates, to be reported with their line.
    return io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="\n")


def _checked_lines(text: IO[str], name: str, limits: Limits) -> Iterator[str]:
    number = characters = 0
    while raw := text.readline(limits.line_characters + len("\ufeff\r\n")):
        number += 1
        characters += len(raw)
        # Files joined with `cat` have a BOM at the start of later lines too.
        line = raw.removeprefix("\ufeff")
        if not line:
            break
        line = line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")
        if number == 1 and not raw.endswith("\n") and "\r" in line:  # or the whole file would be one sentence
            raise InputError(f"The lines of {name} end in CR alone. Save it with LF or CRLF line ends.")
        if characters > limits.file_characters:
            raise InputError(f"{name} has more than {limits.file_characters:,} characters. Split it.")
        if fault := _fault(line, limits):
            raise InputError(f"Line {number:,} of {name} {fault}")
        yield line


def _fault(line: str, limits: Limits) -> str | None:
    if "\0" in line:
        return "contains a NUL byte, so the file is binary, or UTF-16 without a BOM. Save it as UTF-8 text."
    try:
        line.encode()
    except UnicodeEncodeError as error:
        byte = ord(line[error.start]) - 0xDC00
        return f"is not valid UTF-8 (byte 0x{byte:02X}). Save the file as UTF-8."
    if len(line) > limits.line_characters:
        return f"has more than {limits.line_characters:,} characters. Put one sentence on each line."
    return None
