"""Which encoding a user's file has."""

import codecs
import io
import re
from collections.abc import Sequence
from typing import IO, NamedTuple

from charset_normalizer import from_bytes

from tolmach.ml.corpora.stored import primary_language
from tolmach.ml.errors import InputError

_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 15
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
# The encodings before Unicode, the commonest first, with the languages that were written in them. Statistics alone
# cannot tell them apart in a short file. English is in all of them.
_LEGACY = {
    ("cp1252", "mac-roman"): "af ca da de es eu fi fo fr ga gl id is it ms nb nl nn no pt sv sw",
    ("cp1250", "iso8859-2"): "bs cs hr hu pl ro sk sl sq sr",
    ("cp1251", "koi8-r"): "be bg kk mk ru sr uk",
    ("cp1253",): "el",
    ("cp1254",): "az tr",
    ("cp1255",): "he",
    ("cp1256",): "ar fa ur",
    ("cp1257",): "et lt lv",
    ("cp874",): "th",
    ("cp932", "euc_jp"): "ja",
    ("gb18030", "cp950"): "zh",
    ("cp949",): "ko",
}
_DECLARATION = re.compile(
    rb"""\A\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)|(?:<meta[^>]*|"Content-Type:[^"]*)charset\s*=\s*["']?([\w.-]+)""",
    re.IGNORECASE,
)


class Encoding(NamedTuple):
    name: str
    guessed: bool = False


def decode(content: bytes, name: str, encoding: str | None = None, languages: Sequence[str] = ()) -> tuple[str, str]:
    """The text of a small file, without a BOM but otherwise as it is, and its encoding. `languages` help a guess."""
    found = codec_name(encoding) if encoding else detect_encoding(io.BytesIO(content), name, languages).name
    try:
        text = content.decode(found)
    except UnicodeError:
        raise undecodable(name, found) from None
    if "\0" in text:
        raise InputError(f"{name} contains a NUL byte, so it is not text. Save it as UTF-8 text.")
    return text.removeprefix("\ufeff"), found


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding).decode(encoding)  # which refuses codecs such as `zip` too
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding. Name one such as utf-8, utf-16 or windows-1252.") from None


def undecodable(name: str, encoding: str) -> InputError:
    return InputError(f"{name} is not valid {encoding.upper()}. Save it as UTF-8, or name its `encoding`.")


def detect_encoding(stream: IO[bytes], name: str, languages: Sequence[str] = ()) -> Encoding:
    """By its BOM, else UTF-8 if that fits, else as it declares, else by a guess.

    The declaration comes late, because editors change a file's encoding and leave that as it was.
    """
    head = chunk = stream.read(_CHUNK_BYTES)
    if marked := next((encoding for marks, encoding in _MARKS.items() if head.startswith(marks)), None):
        return Encoding(marked)
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 40, 4 * min(even, odd), 1):  # the other halves of spaces and line ends
        return Encoding("utf-16-le" if odd > even else "utf-16-be")
    if b"\0" in head:
        return Encoding("utf-8")  # no guess can help, and the reader says where the NUL is

    sample, sound, faulty = b"", 0, 0  # characters beyond ASCII that are UTF-8, and bytes that are not
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    while chunk and len(sample) < _SAMPLE_BYTES:
        if not (text := decoder.decode(chunk)).isascii():
            # Each faulty byte has become a surrogate, which UTF-8 cannot hold.
            bad = len(text.encode(errors="replace")) - len(text.encode(errors="ignore"))
            sound, faulty = sound + len(text) - len(text.encode("ascii", "ignore")) - bad, faulty + bad
            if bad:
                sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
        chunk = stream.read(_CHUNK_BYTES)
    if not chunk and (rest := decoder.getstate()[0]):
        sample, faulty = sample + head[-200:].rpartition(b"\n")[2], faulty + len(rest)
    if sound >= faulty:  # if it is damaged, a guess would garble all the rest. The reader names the line.
        return Encoding("utf-8")
    if declared := _declared(head):
        return Encoding(declared)
    whole_lines = sample[:_SAMPLE_BYTES].rpartition(b"\n")[0] if len(sample) > _SAMPLE_BYTES else b""
    return Encoding(_guess(whole_lines or sample, name, languages), guessed=True)


def _declared(head: bytes) -> str | None:
    if not (match := _DECLARATION.search(head[:8192])):
        return None
    try:
        declared = codec_name((match[1] or match[2]).decode())
    except InputError:  # such as gettext's placeholder, CHARSET
        return None
    if declared == "iso8859-1" and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", head):
        return "cp1252"  # as browsers read it: the same, with quotes and the euro in place of unused controls
    return None if declared.startswith(("utf", "ascii")) else declared


def _guess(sample: bytes, name: str, languages: Sequence[str]) -> str:
    wanted = set(map(primary_language, languages))
    usual = [page for pages, own in _LEGACY.items() if wanted & set(own.split()) for page in pages]
    candidates = usual or [page for pages in _LEGACY for page in pages]
    matches = from_bytes(sample, cp_isolation=candidates, threshold=1, preemptive_behaviour=False)
    # A match stands for all the encodings that give its text.
    chaos = {codec_name(page): match.chaos for match in matches for page in match.could_be_from_charset}
    if (best := matches.best()) is None:
        raise InputError(
            f"{name} is not UTF-8, nor any of {', '.join(candidates)}. Save it as UTF-8, or name its `encoding`."
        )
    if chaos.get(candidates[0], 2) <= best.chaos + 0.1:
        return "mac-roman" if candidates[0] == "cp1252" and _is_from_a_mac(sample) else candidates[0]
    return next((page for page in candidates if page in map(codec_name, best.could_be_from_charset)), best.encoding)


def _is_from_a_mac(sample: bytes) -> bool:
    """Excel there writes Mac Roman, whose accented letters are capitals and signs in Windows-1252: `fŸr`."""
    windows, mac = (
        sum(not sign.islower() for sign in re.findall(r"[a-z]([^\0-\xbb‘’“”–—…™€])", sample.decode(page, "replace")))
        for page in ("cp1252", "mac-roman")
    )
    return windows > 2 * mac
