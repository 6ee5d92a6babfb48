"""Plain text, which goes paragraph by paragraph, and Markdown, which goes whole."""

import codecs
import re
from collections.abc import Iterator, Sequence

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.documents.document import (
    LINE_BREAK,
    DecodedFile,
    TranslatableDocument,
    TranslatedDocument,
    TranslationUnit,
    UnitTranslation,
    prose_of,
    warnings_by_line,
)
from tolmach.ml.translation.options import TextOptions

_MAX_UNIT_CHARACTERS = 20_000
_BLANK_LINES = re.compile(r"(?>\r\n?|\n)(?:[ \t]*+(?>\r\n?|\n))++")
# Where to cut a longer paragraph, the best first: after a line that ends a sentence, before one that starts with a
# capital, after any line, after a sentence whose last word is no abbreviation, and after any word.
_CUT_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"""(?:[^\W\d]{5}[.!?]|[。！？])["'”“’)]?[ \t]?(?>\r\n?|\n)""",
        r"(?>\r\n?|\n)(?=[A-Z])",
        r"\r\n?|\n",
        r"[^\W\d]{6}[.!?] |[。！？]",
        r"\s",
    )
]


class TextDocument(TranslatableDocument):
    """A file of plain text, in which each paragraph is a unit."""

    def __init__(self, file: DecodedFile) -> None:
        super().__init__(file)
        self._file = file
        self._units: list[TranslationUnit] = []
        line = 1
        for part in self._split(file.text):
            self._units.append(TranslationUnit(part, line))
            line += len(LINE_BREAK.findall(part))

    def source_texts(self) -> list[str]:
        return [unit.text for unit in self._units]

    def units(self, languages: LanguagePair) -> list[TranslationUnit]:
        return self._units

    def _write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        text = "".join(translation.text for translation in translations)
        pairs = zip(self._units, translations, strict=True)
        warnings = [warning for unit, translation in pairs for warning in warnings_by_line(unit, translation)]
        bom = codecs.BOM_UTF8 if self._file.needs_bom else b""
        return TranslatedDocument(bom + text.encode(), warnings)

    def _split(self, text: str) -> Iterator[str]:
        """Yield each paragraph with the blank lines after it. The pipeline tells which of its lines are wrapped."""
        start = 0
        for end in [*(match.end() for match in _BLANK_LINES.finditer(text)), len(text)]:
            while start < end:
                cut = end if end - start <= _MAX_UNIT_CHARACTERS else _last_cut(text, start)
                yield text[start:cut]
                start = cut


class MarkdownDocument(TextDocument):
    """A file of Markdown, which is one unit."""

    options = TextOptions(format="markdown")

    def source_texts(self) -> list[str]:
        return prose_of(self._file.text, self.options, "und")

    def _split(self, text: str) -> Iterator[str]:
        """Yield the whole text, since a blank line may lie within a list or code, and a link be defined anywhere."""
        yield text


def _last_cut(text: str, start: int) -> int:
    """Return the best place to end a unit that starts here, in the second half of the longest that it may be."""
    limit = start + _MAX_UNIT_CHARACTERS
    if text[limit - 1 : limit + 1] == "\r\n":
        limit += 1
    for pattern in _CUT_PATTERNS:
        if matches := list(pattern.finditer(text, start + _MAX_UNIT_CHARACTERS // 2, limit)):
            return matches[-1].end()
    return limit
