"""Telling the encoding of a user's file, which chardet does, and decoding a small one."""

import codecs
import io
from functools import partial
from itertools import chain, islice, pairwise
from typing import IO, NamedTuple

import chardet
from chardet import EncodingEra

from tolmach.ml.core.errors import InputError

_HEAD_BYTES = 4096  # where a BOM or a declaration is
_BLOCK_BYTES = 256
_SAMPLED_BLOCKS = 48  # with the head, the 16 KB that chardet takes its statistics from
_ERAS = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC
_RARE = ["mac-cyrillic", "mac-greek", "mac-iceland", "mac-latin2", "mac-turkish"]  # they win on a few Western words
_SUPERSETS = {"ascii": "utf-8", "iso8859-1": "cp1252"}


class Encoding(NamedTuple):
    """Python's name for a file's encoding, and whether that rests on statistics alone."""

    name: str
    guessed: bool = False

    def or_declared(self, charset: str) -> "Encoding":
        """Return the charset that a format declares in place of a guess, but not in place of a BOM or valid UTF-8."""
        return Encoding(_SUPERSETS.get(charset, charset)) if charset and self.guessed else self


def decode(content: bytes, name: str, charset: str = "") -> tuple[str, Encoding]:
    """Return the text of a small file, without a BOM, and its encoding. `charset` is the one that it declares."""
    encoding = detect_encoding(io.BytesIO(content)).or_declared(charset)
    try:
        text = content.decode(encoding.name)
    except UnicodeError:
        raise InputError(f"{name} is not valid {encoding.name.upper()}. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{name} contains a NUL byte, so it is not text. Save it as UTF-8 text.")
    return text.removeprefix("\ufeff"), encoding


def detect_encoding(stream: IO[bytes]) -> Encoding:
    """Return the encoding of a stream. What looks binary is called UTF-8, so that the reader can name a bad line."""
    result = chardet.detect(
        _sample(stream), encoding_era=_ERAS, exclude_encodings=_RARE, prefer_superset=False, compat_names=False
    )
    name = codec_name(result["encoding"] or "utf-8")
    name = _SUPERSETS.get(name, name)
    is_declared = result["mime_type"] != "text/plain"
    return Encoding(name, guessed=not (is_declared or name.startswith("utf")))


def _sample(stream: IO[bytes]) -> bytes:
    """Return the start of a file and its first blocks beyond ASCII, which may come after gigabytes of English.

    chardet itself would take its statistics from that English, whatever its `max_bytes`.
    """
    head = stream.read(_HEAD_BYTES)
    blocks = chain([head], iter(partial(stream.read, _BLOCK_BYTES), b""))
    # In Shift JIS, GBK and Big5, a character that ends in the next block may end in a byte of ASCII.
    beyond_ascii = (block for previous, block in pairwise(blocks) if not (previous[-1:] + block).isascii())
    return head + b"".join(islice(beyond_ascii, _SAMPLED_BLOCKS))


def codec_name(encoding: str) -> str:
    """Return Python's name for an encoding, or raise `InputError`."""
    try:
        "a".encode(encoding).decode(encoding)  # which refuses codecs such as `zip` too
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding. Name one such as utf-8, utf-16 or windows-1252.") from None
