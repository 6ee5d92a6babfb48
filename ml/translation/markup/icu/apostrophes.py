"""ICU's quoting with apostrophes, which keeps literal text from being taken for syntax.

Literal braces, and in a plural `#`, go between apostrophes. A literal apostrophe is doubled where it would begin such
a quotation, as in French `l''{name}`. Both depend on what stands beside them, so a passage is quoted as a whole.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tolmach.ml.translation.passages import Fragment, FragmentEscaper, PassageItem, TextRun

# The rules work on a pattern, which has a letter for each character of the text:
#   S  a literal sign that must be quoted           A  a literal apostrophe
#   X  a sign before which an apostrophe quotes     w  a character of a name
# Quotations must not touch, because the two apostrophes between them would be a literal one.
_QUOTATION = r"(?P<quotation>S(?:A*+S)*+(?:w++S(?:A*+S)*+)?)"
_WHERE_NEEDED = re.compile(rf"{_QUOTATION}|(?<=[SA])A|A(?=[SAX]|$)")
_EVERY_APOSTROPHE = re.compile(rf"{_QUOTATION}|A")
_QUOTABLE = frozenset("{}#|<>")  # FormatJS also quotes tags


@dataclass(frozen=True)
class ApostropheQuoter:
    """Adds ICU's quoting to one passage, on top of its format's escapes."""

    escape_format: FragmentEscaper | None
    in_plural: bool
    doubles_apostrophes: bool
    is_java: bool  # then the pipeline has doubled the translation's apostrophes already

    def quote_items(self, items: Sequence[PassageItem], is_literal: Sequence[bool]) -> Iterator[PassageItem]:
        """Yield the items, spelt so that a copy of any of them is quoted. The model reads the same as before."""
        patterns = [
            self._pattern(item.text, literal) if isinstance(item, TextRun) else "X"
            for item, literal in zip(items, is_literal, strict=True)
        ]
        matches = {match.start(): match for match in self._rule.finditer("".join(patterns))}
        text = "".join(item.text if isinstance(item, TextRun) else " " for item in items)
        position, quoted_until = 0, 0
        for item, pattern in zip(items, patterns, strict=True):
            if not isinstance(item, TextRun):
                yield item
            elif position >= quoted_until and not re.search("[SA]", pattern):
                is_numeric_entity = self.in_plural and item.raw.startswith("&#")  # its `#` would be the number
                yield TextRun(item.text, self._in_format(item.text), item.start) if is_numeric_entity else item
            else:
                for offset, character in enumerate(item.text):
                    start = item.start + offset
                    if match := matches.get(position + offset):
                        quoted_until, plain = match.end(), text[match.start() : match.end()]
                        spelling = plain.replace("'", "''")
                        yield TextRun(plain, self._escaped(f"'{spelling}'" if match["quotation"] else spelling), start)
                    elif position + offset >= quoted_until:
                        raw = _spelling_at(item, offset)
                        yield TextRun(character, self._apostrophe if character == "'" else raw, start)
            position += len(pattern)

    def escape(self, fragments: list[Fragment]) -> list[Fragment]:
        """Escape and quote a translated passage. Copies are quoted anew, because they have new neighbours."""
        if self.is_java:
            fragments = [
                fragment._replace(text=fragment.text.replace("''", "'")) if fragment.kind == "translation" else fragment
                for fragment in fragments
            ]
        if self.escape_format:
            fragments = self.escape_format(fragments)
        readings = [self._read(fragment) for fragment in fragments]
        spellings = [character for text, _ in readings for character in text]
        for match in self._rule.finditer("".join(pattern for _, pattern in readings)):
            for position in range(*match.span()):
                spellings[position] = spellings[position].replace("'", "''")
            if match["quotation"]:
                spellings[match.start()] = "'" + spellings[match.start()]
                spellings[match.end() - 1] += "'"

        escaped: list[Fragment] = []
        position = 0
        for fragment, (text, _) in zip(fragments, readings, strict=True):
            spelling = "".join(spellings[position : position + len(text)])
            is_text = fragment.kind in {"translation", "copy"}
            escaped.append(fragment._replace(text=self._escaped(spelling)) if is_text else fragment)
            position += len(text)
        return escaped

    def _read(self, fragment: Fragment) -> tuple[str, str]:
        """Return a fragment's text without its quoting, and the pattern of that text."""
        if fragment.kind not in {"translation", "copy"}:
            return fragment.text, "X" * len(fragment.text)
        text = fragment.text.replace(self._apostrophe, "'")
        if fragment.kind == "translation":
            return text, self._pattern(text, is_literal=True)
        texts, patterns = list[str](), list[str]()
        for index, part in enumerate(re.split(rf"(''|'[{self._signs}](?:[^']|'')*+')", text)):
            is_quoted = index % 2 == 1
            if is_quoted:
                part = "'" if part == "''" else part[1:-1].replace("''", "'")
            texts.append(part)
            patterns.append(self._pattern(part, is_quoted))
        return "".join(texts), "".join(patterns)

    def _pattern(self, text: str, is_literal: bool) -> str:
        """Return the letter S, A, X or w, or a space, for each character of a text."""

        def letter(previous: str, character: str) -> str:
            if character == "'":
                return "A"
            if is_literal and character in self._signs and previous + character != "&#":  # which begins an entity
                return "S"
            if character in _QUOTABLE:
                return "X"
            return "w" if character.isascii() and (character.isalnum() or character == "_") else " "

        return "".join(map(letter, f" {text}", text))

    def _escaped(self, text: str) -> str:
        """Return the text with each apostrophe as the format writes it."""
        return text.replace("'", self._apostrophe)

    @property
    def _signs(self) -> str:
        """The characters that must be quoted where they are literal."""
        return "{}#" if self.in_plural else "{}"

    @property
    def _rule(self) -> re.Pattern[str]:
        """The expression that finds, in a pattern, the quotations and the apostrophes to double."""
        return _EVERY_APOSTROPHE if self.doubles_apostrophes or self.is_java else _WHERE_NEEDED

    @cached_property
    def _apostrophe(self) -> str:
        """An apostrophe as the format writes it, which within an attribute may be an entity."""
        return self._in_format("'")

    def _in_format(self, text: str) -> str:
        """Return the text with the format's escapes."""
        fragments = [Fragment("translation", text)]
        if self.escape_format:
            fragments = self.escape_format(fragments)
        return "".join(fragment.text for fragment in fragments)


def _spelling_at(run: TextRun, offset: int) -> str:
    """Return how the source spelt one character of a run. An escape goes whole with its first character."""
    if len(run.raw) == len(run.text):
        return run.raw[offset]
    return run.raw if offset == 0 else ""
