"""gettext catalogues. What has a translation keeps it, and each new one is fuzzy."""

import re
from collections.abc import Sequence

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from tolmach.ml.corpora.formats.po import parse_catalogue, singular_form
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.corpora.tags import tidy
from tolmach.ml.errors import InputError
from tolmach.ml.text.languages import primary
from tolmach.ml.translation.documents.units import Document, Unit

_ESCAPE = re.compile(r"\\\\|(\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|[ae?'])(?:\[[\d;]{0,20}m)?)")  # with a terminal's colour
_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;")


class PoDocument(Document):
    def __init__(self, name: str, text: str, marked: bool) -> None:
        super().__init__(name)
        text, self._escapes = _with_odd_escapes_hidden(text, name)
        self._catalogue = parse_catalogue(re.split(r"\r?\n" if "\n" in text else "\r", text), 0, name)
        if not self._catalogue:
            raise InputError(f"{name} has no messages. Is it a PO file?")
        self.declared = Languages(
            source="", target=tidy(self._catalogue.metadata.get("Language", "").partition("@")[0])
        )
        forms = int(found[1]) if (found := _FORMS.search(self._catalogue.metadata.get("Plural-Forms", ""))) else 1
        self._open = [entry for entry in self._catalogue if not entry.obsolete and _lacks_some(entry, forms)]
        self.units = [Unit(f"Line {entry.linenum or 1:,}", own) for entry in self._open for own in _sources(entry)]

    def write(self, translations: Sequence[str], languages: Languages) -> bytes:
        header, found = self._catalogue.metadata, iter(translations)
        header["Language"] = header["Language"] if self.declared.target else languages.target.replace("-", "_")
        header["Content-Type"] = "text/plain; charset=UTF-8"
        if not (forms := _FORMS.search(header.get("Plural-Forms", ""))):  # as in a template
            header["Plural-Forms"] = _usual_forms(languages.target)
            forms = _FORMS.search(header["Plural-Forms"])
        count, singular = int(forms[1]) if forms else 2, singular_form(header["Plural-Forms"])
        for entry in self._open:
            one, *many = (next(found) for _ in _sources(entry))
            if many:  # A model knows one plural, so all the others get that. The only form of a language is a plural.
                new = {n: one if n == singular and count > 1 else many[0] for n in range(count)}
                entry.msgstr_plural = new | {n: own for n, own in entry.msgstr_plural.items() if own}
            else:
                entry.msgstr = one
            if not entry.fuzzy:
                entry.flags.insert(0, "fuzzy")
        return str(self._catalogue).translate(self._escapes).encode()


def _sources(entry: polib.POEntry) -> list[str]:
    return [entry.msgid, entry.msgid_plural] if entry.msgid_plural else [entry.msgid]


def _lacks_some(entry: polib.POEntry, forms: int) -> bool:
    if entry.msgid_plural:
        return not all(entry.msgstr_plural.get(n) for n in {*range(forms), *entry.msgstr_plural})
    return not entry.msgstr


def _with_odd_escapes_hidden(text: str, name: str) -> tuple[str, dict[int, str]]:
    """polib would double the backslash of `\\033`. Each travels as a non-character, kept like a placeholder."""
    odd = list(dict.fromkeys(filter(None, _ESCAPE.findall(text))))
    free = [code for code in range(0xFDD0, 0xFDF0) if chr(code) not in text]
    if len(odd) > len(free):
        raise InputError(f"{name} has more than {len(free)} different escapes by number. Write the characters instead.")
    codes = dict(zip(odd, free, strict=False))
    hidden = _ESCAPE.sub(lambda found: chr(codes[found[1]]) if found[1] else found[0], text)
    return hidden, {code: escape for escape, code in codes.items()}


def _usual_forms(language: str) -> str:
    for tag in (language.replace("-", "_"), primary(language)):
        try:
            return str(get_plural(tag).plural_forms)
        except (UnknownLocaleError, ValueError):
            continue
    return str(get_plural("en").plural_forms)
