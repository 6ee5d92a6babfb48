"""XLIFF 1.2 and 2. What has a translation keeps it, and each new one is marked for review."""

import copy
import re
from collections.abc import Sequence
from xml.sax.saxutils import escape

from lxml import etree

from tolmach.ml.corpora.markup import Element, children, inherited, line_of, local_name, safe_xml_options
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.corpora.tags import tidy
from tolmach.ml.errors import InputError
from tolmach.ml.serving.documents.units import Document, Unit
from tolmach.ml.serving.prose.options import TextOptions

_WITH_TEXT = {"g", "pc", "mrk"}  # other inline elements hold the original document's own codes
_PAIRS = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}  # siblings that stand for a start and an end


class XliffDocument(Document):
    # Its inline elements travel by their numbers: `g` with text, `pair` between two codes, `seg` apart, `x` alone.
    options = TextOptions(format="xml", non_splitting_tags=["g", "pair", "x"], splitting_tags=["seg"])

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
        self._inline: list[Element] = []
        self._open = [
            own for own in self._root.iter("{*}segment" if self._second else "{*}trans-unit") if _is_open(own)
        ]
        self.units = [Unit(f"Line {line_of(own):,}", self._flattened(_source_of(own))) for own in self._open]

    def write(self, translations: Sequence[str], languages: Languages) -> bytes:
        for holder in [self._root] if self._second else children(self._root, "file"):
            attribute = "trgLang" if self._second else "target-language"
            holder.set(attribute, holder.get(attribute) or languages.target)
        for unit, translation in zip(self._open, translations, strict=True):
            target = _emptied_target(unit)
            self._fill(target, etree.fromstring(f"<_>{translation}</_>"))
            if self._second:  # `reviewed` comes next
                unit.attrib.update({"state": "translated", "subState": "tolmach:needs-review"})
            else:
                target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
                unit.attrib.pop("approved", "")
        return etree.tostring(self._root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"

    def _flattened(self, element: Element) -> str:
        parts, pending = [escape(element.text or "", {"\r": "&#13;"})], list[tuple[str, str | None]]()
        for child in element:
            self._inline.append(child)
            number, name = len(self._inline) - 1, local_name(child) if isinstance(child.tag, str) else ""
            if name in _WITH_TEXT and child.get("translate") != "no" and child.get("mtype") != "protected":
                tag = "seg" if child.get("mtype") == "seg" else "g"
                parts.append(f'<{tag} n="{number}">{self._flattened(child)}</{tag}>')
            elif name in _PAIRS and _end_of(child):
                pending.append((_PAIRS[name], _pairing(child)))
                parts.append(f'<pair n="{number}">')
            elif pending and (name, _pairing(child)) == pending[-1]:
                pending.pop()
                parts.append("</pair>")
            else:
                parts.append(f'<x n="{number}"/>')
            parts.append(escape(child.tail or "", {"\r": "&#13;"}))
        return "".join(parts)

    def _fill(self, target: Element, flat: Element) -> None:
        _add_text(target, flat.text)
        for part in flat:
            original = self._inline[int(part.get("n", ""))]
            if part.tag in {"g", "seg"}:
                target.append(own := _alone(original))
                own.text, own[:] = None, []
                self._fill(own, part)
            else:
                target.append(_alone(original))
            if part.tag == "pair":
                self._fill(target, part)
                target.append(_alone(_end_of(original)[0]))
            _add_text(target, part.tail)


def _source_of(unit: Element) -> Element:
    """A target follows the segmented source, if there is one."""
    return (children(unit, "seg-source") or children(unit, "source"))[0]


def _is_open(unit: Element) -> bool:
    if not children(unit, "source") or inherited(unit, "translate") == "no":
        return False
    source, target = _source_of(unit), next(iter(children(unit, "target")), None)
    if (
        target is not None and (own := _text(target)).strip()
    ):  # Tools fill a target with its source until it is translated.
        return own == _text(source) and (target.get("state") or unit.get("state")) in {
            "new",
            "needs-translation",
            "initial",
        }
    return bool(_text(source).strip())


def _text(element: Element) -> str:
    inner = (
        _text(child) if isinstance(child.tag, str) and local_name(child) in _WITH_TEXT else "" for child in element
    )
    return (element.text or "") + "".join(own + (child.tail or "") for own, child in zip(inner, element, strict=True))


def _pairing(code: Element) -> str | None:
    return code.get("startRef") or code.get("rid") or code.get("id")


def _end_of(start: Element) -> list[Element]:
    """Its end among its siblings, unless another pair crosses it."""
    pending = [(_PAIRS[local_name(start)], _pairing(start))]
    for sibling in start.itersiblings("{*}*"):
        if (name := local_name(sibling)) in _PAIRS:
            pending.append((_PAIRS[name], _pairing(sibling)))
        elif name in _PAIRS.values() and (name, _pairing(sibling)) != pending.pop():
            break
        if not pending:
            return [sibling]
    return []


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


def _alone(element: Element) -> Element:
    own = copy.deepcopy(element)
    own.tail = None
    return own


def _add_text(element: Element, text: str | None) -> None:
    if text and len(element):
        element[-1].tail = (element[-1].tail or "") + text
    elif text:
        element.text = (element.text or "") + text
