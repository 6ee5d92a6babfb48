"""Writing into a unit of XLIFF 1.2 or 2: where a segment's translation goes, and where the notes about it go."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from tolmach.ml.data.files.xml import XML_SPACE, Element, children, first_child, local_name
from tolmach.ml.data.formats.xliff import states
from tolmach.ml.data.formats.xliff.model import XliffPair, XliffSegment, segment_markers

_NOTE_AUTHOR = "tolmach"


class UnitWriter(ABC):
    """Makes room for translations and notes in the element of one unit."""

    def __init__(self, unit: Element) -> None:
        self._unit = unit

    @abstractmethod
    def open_target(self, segment: XliffSegment) -> Element:
        """Return the element for a segment's translation, which is made if need be, and marked for review."""

    @abstractmethod
    def replace_notes(self, segments: Sequence[XliffSegment], notes: Sequence[str]) -> None:
        """Add notes, and remove those that we left on these segments before. Each begins with its `note_prefix`."""


class Version1Writer(UnitWriter):
    """Writes into a `trans-unit`, whose segments all share one `target`."""

    def __init__(self, unit: Element) -> None:
        super().__init__(unit)
        self._pair = XliffPair(unit)
        source = self._pair.source_to_translate
        assert source is not None  # or the unit would have no segment to translate
        self._source = source
        self._target = _target_after(source)

    def open_target(self, segment: XliffSegment) -> Element:
        states.mark_trans_unit_for_review(self._unit, self._target)
        if segment.source is self._source:
            return self._target
        if (definition := self._pair.trados_definitions.get(segment.label)) is not None:
            states.mark_trados_segment_for_review(definition)
        return self._target_markers[segment.label]

    def replace_notes(self, segments: Sequence[XliffSegment], notes: Sequence[str]) -> None:
        _remove_notes([note for note in children(self._unit, "note") if note.get("from") == _NOTE_AUTHOR], segments)
        for text in reversed(notes):  # right after the target, because extensions must come last
            note = _add_after(self._target, "note")
            note.attrib.update({"from": _NOTE_AUTHOR, "annotates": "target"})
            note.text = text

    @cached_property
    def _target_markers(self) -> dict[str, Element]:
        """The target's segments. If it lacks some, it is laid out anew like the source, with those that it has."""
        existing = segment_markers(self._target)
        if existing.keys() >= segment_markers(self._source).keys():
            return existing
        layout = copy.deepcopy(self._source)
        markers = segment_markers(layout)
        for mid, marker in markers.items():
            marker.text = existing[mid].text if mid in existing else None
            marker[:] = list(existing[mid]) if mid in existing else []
        self._target.text = layout.text
        self._target[:] = list(layout)
        return markers


class Version2Writer(UnitWriter):
    """Writes into a `unit`, in which each segment has a `target` of its own and all share one list of `notes`."""

    def open_target(self, segment: XliffSegment) -> Element:
        element = segment.source.getparent()
        assert element is not None
        states.mark_segment_for_review(element)
        return _target_after(segment.source)

    def replace_notes(self, segments: Sequence[XliffSegment], notes: Sequence[str]) -> None:
        holder = first_child(self._unit, "notes")
        if holder is None and not notes:
            return
        if holder is None:  # after any extensions, and before all else
            first = next(self._unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            holder = first.makeelement(_in_namespace_of(first, "notes"))
            holder.tail = _indent_of(first)
            first.addprevious(holder)
        _remove_notes([note for note in children(holder, "note") if note.get("category") == _NOTE_AUTHOR], segments)
        for text in notes:
            attributes = {"category": _NOTE_AUTHOR, "appliesTo": "target"}
            note = holder.makeelement(_in_namespace_of(holder, "note"), attributes)
            note.text = text
            holder.append(note)
        if not children(holder, "note"):  # it may not be empty
            self._unit.remove(holder)


def note_prefix(segment: XliffSegment) -> str:
    """Return how a note about this segment begins, which is empty if its unit has no other segment."""
    return f"Segment {segment.label}: " if segment.label else ""


def _remove_notes(notes: Sequence[Element], segments: Sequence[XliffSegment]) -> None:
    """Remove those of the notes that are about one of the segments. A warning's code in brackets ends the prefix."""
    prefixes = {note_prefix(segment) for segment in segments}
    for note in notes:
        parent = note.getparent()
        if parent is not None and (note.text or "").partition("[")[0] in prefixes:
            if (previous := note.getprevious()) is not None:
                previous.tail = note.tail
            parent.remove(note)


def _target_after(source: Element) -> Element:
    """Return the target beside a source, which is added if there is none."""
    parent = source.getparent()
    assert parent is not None
    target = first_child(parent, "target")
    if target is None:
        target = _add_after(source, "target")
        if space := source.get(XML_SPACE):
            target.set(XML_SPACE, space)
    return target


def _add_after(sibling: Element, name: str) -> Element:
    """Return a new element, which is indented like its sibling."""
    element = sibling.makeelement(_in_namespace_of(sibling, name))
    element.tail = sibling.tail
    sibling.tail = None
    sibling.addnext(element)
    sibling.tail = _indent_of(sibling)
    return element


def _indent_of(element: Element) -> str | None:
    parent = element.getparent()
    space = None if parent is None else parent.text
    return space if space and space.isspace() else None


def _in_namespace_of(element: Element, name: str) -> str:
    return element.tag.removesuffix(local_name(element)) + name
