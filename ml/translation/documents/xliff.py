"""XLIFF 1.2 and 2. What has a translation keeps it, and each new one is marked for review."""

import re
from collections.abc import Sequence

from lxml import etree

from tolmach.ml.corpora.markup import Element, children, inherited, line_of, local_name, safe_xml_options
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.corpora.tags import tidy
from tolmach.ml.errors import InputError
from tolmach.ml.translation.documents.units import Document, Unit
from tolmach.ml.translation.documents.xliff_inline import OPTIONS, Inline, text_of

_UNTRANSLATED = {"new", "needs-translation", "initial"}


class XliffDocument(Document):
    options = OPTIONS

    def __init__(self, name: str, text: str, marked: bool) -> None:
        super().__init__(name)
        try:  # the declaration may name an encoding that the text no longer has
            content = re.sub(r"\A\s*<\?xml\s[^>]*>", lambda found: "\n" * found[0].count("\n"), text).encode()
            self._root = etree.fromstring(content, etree.XMLParser(strip_cdata=False, **safe_xml_options()))
        except etree.XMLSyntaxError as error:
            raise InputError(f"{name} is not well-formed XML: {error.msg}. Export it again.") from None
        if local_name(self._root) != "xliff":
            raise InputError(f"{name} is XML, but not XLIFF. Send other XML as a text, with the format 'xml'.")
        self._second = self._root.get("version", "1").startswith("2")
        declared = (own.get("target-language") for own in children(self._root, "file"))
        self.declared = Languages(source="", target=tidy(self._root.get("trgLang") or next(filter(None, declared), "")))
        self._inline = Inline()
        self._open = [
            own for own in self._root.iter("{*}segment" if self._second else "{*}trans-unit") if _is_open(own)
        ]
        self.units = [Unit(f"Line {line_of(own):,}", self._inline.flattened(_source_of(own))) for own in self._open]

    def write(self, translations: Sequence[str], languages: Languages) -> bytes:
        for holder in [self._root] if self._second else children(self._root, "file"):
            attribute = "trgLang" if self._second else "target-language"
            holder.set(attribute, holder.get(attribute) or languages.target)
        for unit, translation in zip(self._open, translations, strict=True):
            target = _emptied_target(unit)
            self._inline.fill(target, etree.fromstring(f"<_>{translation}</_>"))
            if self._second:  # `reviewed` comes next
                unit.attrib.update({"state": "translated", "subState": "tolmach:needs-review"})
            else:
                target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
                unit.attrib.pop("approved", "")
        return etree.tostring(self._root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"


def _source_of(unit: Element) -> Element:
    """A target follows the segmented source, if there is one."""
    return (children(unit, "seg-source") or children(unit, "source"))[0]


def _is_open(unit: Element) -> bool:
    if not children(unit, "source") or inherited(unit, "translate") == "no":
        return False
    source = text_of(_source_of(unit))
    for target in children(unit, "target"):
        if (own := text_of(target)).strip():  # tools fill a target with its source until it is translated
            return own == source and (target.get("state") or unit.get("state")) in _UNTRANSLATED
    return bool(source.strip())


def _emptied_target(unit: Element) -> Element:
    source = _source_of(unit)
    if not children(unit, "target"):
        new = unit.makeelement(source.tag.removesuffix(local_name(source)) + "target")
        source.addnext(new)
        new.tail, source.tail = source.tail or new.tail, unit.text if not (unit.text or "").strip() else None
        new.attrib.update({key: own for key, own in source.attrib.items() if str(key).endswith("}space")})
    target = children(unit, "target")[0]
    target.text, target[:] = None, []
    return target
