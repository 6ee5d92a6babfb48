"""A user's file as decoded text, in chunks or in checked lines."""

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

_LONG_RUN_OF_MARKS = regex.compile(r"(\p{M}{100,})")
_SHORT_TEXT_CHARACTERS = 1000
_CHUNK_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class TextFile:
    """Where a user's file is stored, and what the user calls it."""

    path: Path
    name: str


class TextReader:
    """Reads a user's file as text, as often as it is asked to, in the given encoding or else in the detected one."""

    def __init__(self, file: InputFile, encoding: str | None = None) -> None:
        self.file = file
        self.name = file.name
        self.limits = file.limits
        with file.open() as stream:
            self.encoding = Encoding(codec_name(encoding)) if encoding else detect_encoding(stream)

    def chunks(self) -> Iterator[str]:
        """Yield the text in pieces of a bounded size, unchecked and with its line ends as they are."""
        with self._open("\n") as text:
            while chunk := text.read(_CHUNK_CHARACTERS):
                yield chunk

    def lines(self) -> Iterator[str]:
        """Yield the lines without their ends or a BOM. Raise `InputError` at one that is too long, or is not text.

        LF and CRLF end a line. CR does so only in a file that has no LF.
        """
        line_end = "\n" if any("\n" in chunk for chunk in self.chunks()) else "\r"
        with self._open(line_end) as text:
            yield from _checked_lines(text, line_end, self.name, self.encoding.name, self.limits)

    @contextmanager
    def _open(self, newline: str) -> Iterator[IO[str]]:
        with self.file.open() as stream:
            try:  # Bad bytes become surrogates, to be reported with their line.
                yield io.TextIOWrapper(stream, self.encoding.name, "surrogateescape", newline)
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not valid {self.encoding.name.upper()}. Save it as UTF-8, or name its `encoding`."
                ) from None


def composed(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Return the text in a composed normal form of Unicode, in which a letter and its accent are one character."""
    if len(text) < _SHORT_TEXT_CHARACTERS:
        return unicodedata.normalize(form, text)
    # Sorting a run of accents takes the square of their number, so one that no language has stays as it is.
    pieces = _LONG_RUN_OF_MARKS.split(text)  # the runs are at the odd positions
    pieces[::2] = [unicodedata.normalize(form, piece) for piece in pieces[::2]]
    return "".join(pieces)


def read_lines(file: TextFile, limits: FileLimits) -> Iterator[str]:
    """Yield a file's lines as an import would read them."""
    return map(composed, TextReader(InputFile(file.path, file.name, limits)).lines())


def stream_lines(stream: IO[bytes], name: str, limits: FileLimits) -> Iterator[str]:
    """Yield the lines of a stream such as standard input, as an import would read them.

    A terminal's come as they are typed. Any other stream is saved first, because its end may decide its encoding.
    """
    if stream.isatty():
        typed = io.TextIOWrapper(stream, "utf-8", "surrogateescape", "\n")
        yield from map(composed, _checked_lines(typed, "\n", name, "utf-8", limits))
        return
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        yield from read_lines(TextFile(Path(copy.name), name), limits)


def _checked_lines(text: IO[str], line_end: str, name: str, encoding: str, limits: FileLimits) -> Iterator[str]:
    max_characters = limits.line_characters + len("\ufeff\r\n")
    number = 0
    # Files joined with `cat` have a BOM at the start of later lines too.
    while line := text.readline(max_characters).removeprefix("\ufeff"):
        number += 1
        if number > limits.lines:
            raise InputError(f"{name} has more than {limits.lines:,} lines. Split it.")
        line = line[:-2] if line.endswith("\r\n") else line.removesuffix(line_end)
        if fault := _describe_fault(line, encoding, limits):
            raise InputError(f"Line {number:,} of {name} {fault}")
        yield line


def _describe_fault(line: str, encoding: str, limits: FileLimits) -> str | None:
    """Return what is wrong with a line, as the end of a sentence about it, or None if nothing is."""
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
