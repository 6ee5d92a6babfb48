"""The structure of XLIFF: its versions, languages, units and segments, as views of the XML's own elements.

    XLIFF 1.2   file > trans-unit > source, seg-source, target   each `mrk mtype="seg"` within these is a segment
    XLIFF 2     file > unit > segment > source, target

What holds a source and its target, a `trans-unit` or a `segment`, is called a pair here. An import streams the pairs
of a file (`reader.py`), and a document holds its units and writes into them (`translation/documents/xliff.py`).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tolmach.ml.data.files.xml import XML_LANG, Element, children, first_child, inherited, local_name
from tolmach.ml.data.formats.xliff import states
from tolmach.ml.data.formats.xliff.codes import translatable_text


class XliffVersion(NamedTuple):
    """What a version of XLIFF calls its elements, and the attributes that declare its languages."""

    unit: str
    pair: str
    source_language: str
    target_language: str


VERSION_1 = XliffVersion("trans-unit", "trans-unit", "source-language", "target-language")
VERSION_2 = XliffVersion("unit", "segment", "srcLang", "trgLang")
ADDED_ID_PREFIX = "tolmach-"  # before its number, in the id that a document gives to a segment without one


class XliffPair:
    """A source with its target: a `trans-unit` of XLIFF 1.2, or a `segment` of XLIFF 2."""

    def __init__(self, element: Element) -> None:
        self.element = element

    @property
    def source(self) -> Element | None:
        """The `source` element, if there is one."""
        return first_child(self.element, "source")

    @property
    def segmented_source(self) -> Element | None:
        """The copy of the source in which a tool has marked the segments. Only XLIFF 1.2 has one."""
        return first_child(self.element, "seg-source")

    @property
    def source_to_translate(self) -> Element | None:
        """The source that a target follows: the segmented one, if there is one."""
        segmented = self.segmented_source
        return self.source if segmented is None else segmented

    @property
    def target(self) -> Element | None:
        """The `target` element, if there is one."""
        return first_child(self.element, "target")

    @property
    def is_header(self) -> bool:
        """Whether it holds the header of a gettext catalogue, and so no text."""
        return self.element.get("restype") == "x-gettext-domain-header"

    @cached_property
    def trados_definitions(self) -> dict[str, Element]:
        """The elements in which Trados keeps the state of each segment, by the segment's `mid`."""
        definitions = self.element.iterfind("{*}seg-defs/{*}seg")
        # A `mid` has `_x0020_` for the space in the id of a split segment.
        return {definition.get("id", "").replace(" ", "_x0020_"): definition for definition in definitions}

    def languages(self) -> tuple[str, str]:
        """Return the tags of the source and the target as the file spells them. One that it lacks is empty."""
        return (
            self._language("source", VERSION_1.source_language, VERSION_2.source_language),
            self._language("target", VERSION_1.target_language, VERSION_2.target_language),
        )

    def _language(self, side: str, *attributes: str) -> str:
        for attribute in attributes:
            if tag := inherited(self.element, attribute):
                return tag
        content = first_child(self.element, side)  # before XLIFF 1.2, each side said it itself
        return "" if content is None else content.get(XML_LANG, "")


@dataclass
class XliffSegment:
    """A piece of a unit that is translated by itself, and what the file says of whether it may be."""

    label: str  # that tells it from the others of its unit; empty if there are none
    source: Element
    target: Element | None
    is_locked: bool  # by a lock, by `translate="no"` or by a reviewer's approval
    is_marked_untranslated: bool

    @property
    def needs_translation(self) -> bool:
        """Whether it has something to translate, is not locked, and has no translation yet."""
        source = translatable_text(self.source).strip()
        if self.is_locked or not (source or len(self.source)):
            return False
        if self.target is None:
            return True
        if target := translatable_text(self.target).strip():
            return target == source and self.is_marked_untranslated  # tools fill a target with its source until then
        return bool(source) or not len(self.target)  # a source of codes alone must be copied


class XliffUnit:
    """A `trans-unit` of XLIFF 1.2, or a `unit` of XLIFF 2, with its segments."""

    def __init__(self, element: Element, version: XliffVersion) -> None:
        self.element = element
        self.id = element.get("id") or element.get("resname")
        self.name = element.get("name" if version is VERSION_2 else "resname", "")  # its resource key
        is_locked = is_not_to_translate(element) or states.has_lock(element)
        read_segments = _version_2_segments if version is VERSION_2 else _version_1_segments
        self.segments = list(read_segments(element, is_locked))


class XliffTree:
    """A whole XLIFF document in memory."""

    def __init__(self, root: Element) -> None:
        self.root = root
        self.version = VERSION_2 if root.get("version", "1").startswith("2") else VERSION_1
        self.units = [XliffUnit(element, self.version) for element in root.iter(f"{{*}}{self.version.unit}")]
        self.segments = [segment for unit in self.units for segment in unit.segments]
        # The elements that declare the languages. In XLIFF 1.2, each `file` has its own.
        self.language_holders = [root] if self.version is VERSION_2 else children(root, "file")

    def source_languages(self) -> list[str]:
        """Return each declaration of a source language. A missing one is empty."""
        return [holder.get(self.version.source_language, "") for holder in self.language_holders]

    def target_languages(self) -> list[str]:
        """Return each declaration of a target language. A missing one is empty."""
        tags = [holder.get(self.version.target_language, "") for holder in self.language_holders]
        if any(tags):
            return tags
        # Before XLIFF 1.2, the targets said it themselves.
        return [segment.target.get(XML_LANG, "") for segment in self.segments if segment.target is not None]


def is_not_to_translate(element: Element) -> bool:
    """Return whether an element has `translate="no"`, of its own or from a group or a file around it."""
    return inherited(element, "translate") == "no"


def all_segment_markers(content: Element | None) -> list[Element]:
    """Return every element that marks a segment within a source or a target of XLIFF 1.2, however deep."""
    return [] if content is None else list(filter(_is_segment_marker, content.iter("{*}mrk")))


def segment_markers(content: Element | None) -> dict[str, Element]:
    """Return the outermost segments of a source or a target of XLIFF 1.2, by their `mid`.

    If those are missing or are not unique, the segments are numbered from 1.
    """
    markers = [] if content is None else list(_outermost_markers(content))
    by_mid = {marker.get("mid", ""): marker for marker in markers}
    if len(by_mid) == len(markers) and "" not in by_mid:
        return by_mid
    return {str(number): marker for number, marker in enumerate(markers, 1)}


def _is_segment_marker(node: Element) -> bool:
    return local_name(node) == "mrk" and node.get("mtype") == "seg"


def _outermost_markers(parent: Element) -> Iterator[Element]:
    for child in parent:
        if _is_segment_marker(child):
            yield child
        elif local_name(child) in {"g", "mrk"}:
            yield from _outermost_markers(child)


def _version_1_segments(unit: Element, is_unit_locked: bool) -> Iterator[XliffSegment]:
    pair = XliffPair(unit)
    source, target = pair.source_to_translate, pair.target
    if source is None or pair.is_header:
        return
    unit_states = [unit.get(states.MEMOQ_STATUS, ""), "" if target is None else target.get("state", "")]
    whole = XliffSegment(
        label="",
        source=source,
        target=target,
        is_locked=is_unit_locked or states.is_approved(unit_states),
        is_marked_untranslated=states.is_untranslated(unit_states),
    )
    source_markers, target_markers = segment_markers(source), segment_markers(target)
    has_unsegmented_target = target is not None and not target_markers and translatable_text(target).strip()
    if not source_markers or (has_unsegmented_target and not whole.needs_translation):
        yield whole
        return
    for mid, marker in source_markers.items():
        definition = pair.trados_definitions.get(mid, marker)  # other tools lock the marker itself
        is_approved = states.TranslationStatus.APPROVED in states.trados_statuses(definition)
        yield XliffSegment(
            label=mid,
            source=marker,
            target=target_markers.get(mid),
            is_locked=whole.is_locked or is_approved or states.has_lock(definition) or marker.get("translate") == "no",
            is_marked_untranslated=whole.is_marked_untranslated or states.is_copied_source(definition),
        )


def _version_2_segments(unit: Element, is_unit_locked: bool) -> Iterator[XliffSegment]:
    elements = children(unit, VERSION_2.pair)
    for number, element in enumerate(elements, 1):
        pair = XliffPair(element)
        source = pair.source
        if source is None:
            continue
        segment_states = [element.get("state", "")]
        yield XliffSegment(
            label=element.get("id", str(number)).replace(ADDED_ID_PREFIX, "") if len(elements) > 1 else "",
            source=source,
            target=pair.target,
            is_locked=is_unit_locked or states.has_lock(element) or states.is_approved(segment_states),
            is_marked_untranslated=states.is_untranslated(segment_states),
        )
