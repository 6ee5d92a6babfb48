"""The syntax of PO files, as gettext's own tools read it.

Each entry remembers its place and its spelling, so that a file can be written again with only some entries changed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.formats.po import declared_charset

# A backslash at the end of a line joins it to the next, even within a comment or a string.
_TOKEN = re.compile(
    r"""(?P<space> (?: \s | \\\n )++ )
    | (?P<comment> \# (?: \\\n | [^\n] )*+ )
    | (?P<string> " (?: [^"\\\n] | \\. )*+ " )
    | (?P<keyword> msgstr \s*+ \[ \s*+ [0-9]{1,3} \s*+ \] | (?: msgctxt | msgid_plural | msgid | msgstr | domain ) \b )
    | (?P<unknown> [^\n]+ )""",
    re.VERBOSE | re.DOTALL,
)
_BYTE = r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]+)"
_ESCAPE = re.compile(rf"(?P<bytes>(?:{_BYTE})++)|\\(?P<letter>.)", re.DOTALL)
_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v", "\\": "\\", '"': '"'}
_READINGS = _CHARACTERS | {"\n": "", "e": "\x1b", "'": "'", "?": "?"}  # C has the last three, and other tools too
_SPELLINGS = {code: f"\\{code:03o}" for code in (*range(0x20), 0x7F)} | {
    ord(character): f"\\{letter}" for letter, character in _CHARACTERS.items()
}
_FLAG_PREFIXES = ("#,", "#!")


class CatalogField(NamedTuple):
    """A keyword of an entry with its strings, and their place in the file."""

    keyword: str  # such as `msgid` or `msgstr[1]`
    value: str
    start: int
    end: int
    line: int


@dataclass
class CatalogEntry:
    """One entry of a PO file: its comments, and its fields by their keywords."""

    start: int  # of its first comment
    comments: list[str]  # whole lines
    fields: dict[str, CatalogField] = field(default_factory=dict)

    def value(self, keyword: str) -> str:
        """Return the string of a field, or "" if the entry has no such field."""
        return self.fields[keyword].value if keyword in self.fields else ""

    @property
    def msgid(self) -> str:
        """The source message, in the singular."""
        return self.value("msgid")

    @property
    def line(self) -> int:
        """The line of its `msgid`."""
        return self.fields["msgid"].line

    @property
    def end(self) -> int:
        """The position at which the entry ends in the file."""
        return self.msgstrs[-1].end

    @property
    def msgstrs(self) -> list[CatalogField]:
        """The entry's translations, of which a plural has several."""
        return [field for keyword, field in self.fields.items() if keyword.startswith("msgstr")]

    @property
    def is_plural(self) -> bool:
        """Whether the message has plural forms."""
        return "msgid_plural" in self.fields

    @property
    def is_header(self) -> bool:
        """Whether it is the entry with the empty `msgid`, which describes the file."""
        return not self.msgid and "msgctxt" not in self.fields

    @property
    def flags(self) -> list[str]:
        """The entry's flags, such as `fuzzy` and `c-format`."""
        lines = [comment[2:] for comment in self.comments if is_flag_comment(comment)]
        return [flag.strip() for line in lines for flag in line.split(",") if flag.strip()]


def is_flag_comment(comment: str) -> bool:
    """Return whether a comment lists flags, as `#, fuzzy` does."""
    return comment.startswith(_FLAG_PREFIXES)


def read_entries(text: str, name: str) -> list[CatalogEntry]:
    """Return the entries that are not obsolete. Lines must end in LF, and bytes be decoded by `with_utf8_escapes`."""
    entries: list[CatalogEntry] = []
    comments: list[str] = []  # before the next entry
    start = None  # of the first of those
    previous: CatalogField | None = None  # of an entry that may go on
    for token, line in _fields_and_comments(text, name):
        keyword = token.keyword if isinstance(token, CatalogField) else "comment"
        if previous and keyword in _next_keywords(previous.keyword):
            assert isinstance(token, CatalogField)
            entries[-1].fields[keyword] = previous = token
            continue
        _require_complete(previous, name)
        previous = None
        if keyword == "domain" or (isinstance(token, re.Match) and token[0].startswith("#~")):
            comments, start = [], None  # they were an obsolete entry's
        elif isinstance(token, re.Match):
            start = start if comments else token.start()
            comments.append(token[0])
        elif keyword in {"msgctxt", "msgid"}:
            entries.append(CatalogEntry(token.start if start is None else start, comments, {keyword: token}))
            previous, comments, start = token, [], None
        else:
            raise _not_po(name, line, f"{keyword} does not belong here")
    _require_complete(previous, name)
    return entries


def write_field(keyword: str, value: str) -> str:
    """Return a keyword with its string, which is broken after each line as gettext does it."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", value)
    strings = [f'"{line.translate(_SPELLINGS)}"' for line in (lines if len(lines) == 1 else ["", *lines])]
    return f"{keyword} " + "\n".join(strings)


def with_utf8_escapes(text: str) -> str:
    r"""Spell out escapes such as `\344` that mean bytes of another encoding, because the file is written as UTF-8."""
    charset = declared_charset(text) or "utf-8"

    def spelt_out(escape: re.Match[str]) -> str:
        if escape["letter"] or _bytes_of(escape[0]).isascii():
            return escape[0]
        try:
            return _bytes_of(escape[0]).decode(charset).translate(_SPELLINGS)
        except UnicodeError:
            return escape[0]

    return text if charset in {"utf-8", "ascii"} else _ESCAPE.sub(spelt_out, text)


def _fields_and_comments(text: str, name: str) -> Iterator[tuple[CatalogField | re.Match[str], int]]:
    """Yield each field and each comment of a file, with its line."""
    keyword: re.Match[str] | None = None
    strings: list[str] = []  # of that keyword
    line = keyword_line = 1
    end = 0  # of the last string

    def finished() -> Iterator[tuple[CatalogField, int]]:
        if keyword and not strings:
            raise _not_po(name, keyword_line, f"{keyword[0]} needs a string in double quotes")
        if keyword:
            spelling = "".join(keyword[0].split())
            yield CatalogField(spelling, "".join(strings), keyword.start(), end, keyword_line), keyword_line

    for token in _TOKEN.finditer(text):
        if token["string"] and keyword:
            strings.append(_unescape(token[0][1:-1], name, line))
            end = token.end()
        elif token["keyword"]:
            yield from finished()
            keyword, strings, keyword_line = token, [], line
        elif token["comment"]:
            yield from finished()
            keyword = None
            yield token, line
        elif not token["space"]:
            is_unclosed = token["unknown"] and token[0].startswith('"')
            cause = "a string lacks its closing quote" if is_unclosed else f"{token[0][:40]!r} is out of place"
            raise _not_po(name, line, cause)
        line += token[0].count("\n")
    yield from finished()


def _next_keywords(keyword: str) -> list[str]:
    """Return the keywords that may follow this one within an entry."""
    if keyword.startswith("msgstr["):
        return [f"msgstr[{int(keyword[len('msgstr[') : -1]) + 1}]"]
    return {"msgctxt": ["msgid"], "msgid": ["msgid_plural", "msgstr"], "msgid_plural": ["msgstr[0]"]}.get(keyword, [])


def _require_complete(last: CatalogField | None, name: str) -> None:
    """Raise `InputError` if an entry ends with this field, before it has a `msgstr`."""
    if last and not last.keyword.startswith("msgstr"):
        raise _not_po(name, last.line, f"{last.keyword} must be followed by {_next_keywords(last.keyword)[-1]}")


def _unescape(string: str, name: str, line: int) -> str:
    """Return the text that a string's escapes spell. `name` and `line` place it in an error."""

    def reading(escape: re.Match[str]) -> str:
        if escape["bytes"]:
            return _bytes_of(escape[0]).decode(errors="replace")
        if escape["letter"] not in _READINGS:
            raise _not_po(name, line, f"{escape[0]} is no escape, so its backslash must be doubled")
        return _READINGS[escape["letter"]]

    return _ESCAPE.sub(reading, string)


def _bytes_of(escapes: str) -> bytes:
    """Return the bytes that a run of octal and hexadecimal escapes spells."""
    numbers = escapes.split("\\")[1:]
    return bytes((int(number[1:][-2:], 16) if number[0] == "x" else int(number, 8)) % 256 for number in numbers)


def _not_po(name: str, line: int, cause: str) -> InputError:
    return InputError(f"Line {line:,} of {name} is not PO: {cause}. Check it with `msgfmt`.")
