"""Text and HTML files, which are translated as they stand."""

import codecs
import re
from collections.abc import Sequence

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.translation.documents.units import Document, Unit
from tolmach.ml.translation.options import TextOptions

_LINE = re.compile(r"[^\r\n]+[\r\n]*|[\r\n]+")  # with the empty ones after it
_CHARSET = re.compile(
    r"""(<meta\s[^<>]{0,200}?charset\s*=\s*["']?|\A<\?xml\s[^<>]{0,200}?encoding\s*=\s*["'])[\w.-]+""", re.IGNORECASE
)
_ROOT = re.compile(r"<html\s[^<>]{0,1000}>", re.IGNORECASE)
_LANGUAGE = re.compile(r"""([\s:]lang\s*=\s*["']?)[\w-]+""", re.IGNORECASE)


class TextDocument(Document):
    def __init__(self, name: str, text: str, marked: bool) -> None:
        """`marked` gives the result a BOM, without which the program that wrote the source may misread UTF-8."""
        super().__init__(name)
        self._mark = codecs.BOM_UTF8 * marked
        number = 1
        for line in _LINE.findall(text):
            self.units.append(Unit(f"Line {number:,}", line))
            number += line.count("\n") or line.count("\r")

    def write(self, translations: Sequence[str], languages: Languages) -> bytes:
        return self._mark + "".join(translations).encode()


class HtmlDocument(Document):
    options = TextOptions(format="html")

    def __init__(self, name: str, text: str, marked: bool) -> None:
        super().__init__(name)
        self._mark = codecs.BOM_UTF8 * (marked and not _CHARSET.search(text))
        self.units = [Unit("The page", text)]

    def write(self, translations: Sequence[str], languages: Languages) -> bytes:
        page = _CHARSET.sub(lambda found: f"{found[1]}utf-8", translations[0], count=2)
        return (
            self._mark
            + _ROOT.sub(
                lambda root: _LANGUAGE.sub(lambda own: own[1] + languages.target, root[0]), page, count=1
            ).encode()
        )
