"""Writing into a unit of XLIFF 1.2 or 2: where a segment's translation goes, and its notes, state, origin and score.

Both versions keep origin and score on a candidate translation, which repeats the target: XLIFF 1.2 in an `alt-trans`,
and XLIFF 2 in a `match` of its Translation Candidates module.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from lxml import etree

from tolmach.ml.data.files.xml import XML_SPACE, Element, children, first_child, local_name
from tolmach.ml.data.formats.xliff import states
from tolmach.ml.data.formats.xliff.model import ADDED_ID_PREFIX, XliffPair, XliffSegment, segment_markers
from tolmach.ml.data.formats.xliff.states import Marking
from tolmach.ml.translation.documents.document import Provenance

_NOTE_AUTHOR = "tolmach"
_ORIGIN_PREFIX = "tolmach:"
_MATCHES_NAMESPACE = "urn:oasis:names:tc:xliff:matches:2.0"
_DATA_REFERENCES = ("dataRef", "dataRefStart", "dataRefEnd")


class WrittenSegment(NamedTuple):
    """A segment whose translation has been written."""

    segment: XliffSegment
    target: Element
    provenance: Provenance

    @property
    def marking(self) -> Marking:
        """How far the file is to say that the translation can be trusted."""
        if self.provenance.state != "unreviewed":
            return Marking.REVIEWED
        if self.provenance.is_context_match:
            return Marking.CONTEXT_MATCH
        return Marking.EXACT_MATCH if self.provenance.origin == "memory" else Marking.MACHINE

    @property
    def origin(self) -> str:
        """The name of what has made the translation, such as `tolmach:memory`."""
        return _ORIGIN_PREFIX + self.provenance.origin

    @property
    def percent(self) -> str:
        """Its confidence, from 0 to 100."""
        return str(round(100 * self.provenance.confidence))


class UnitWriter(ABC):
    """Makes room for translations and notes in the element of one unit."""

    def __init__(self, unit: Element) -> None:
        self._unit = unit

    @abstractmethod
    def open_target(self, segment: XliffSegment) -> Element:
        """Return the element for a segment's translation, which is made if need be."""

    @abstractmethod
    def mark(self, written: Sequence[WrittenSegment], is_whole_unit: bool) -> None:
        """Give the segments their states, and in place of our earlier candidates one with the origin and the score.

        A translation that a reviewer has edited is theirs, and has no candidate.
        """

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
        if segment.source is self._source:
            return self._target
        return self._target_markers[segment.label]

    def mark(self, written: Sequence[WrittenSegment], is_whole_unit: bool) -> None:
        least_trusted = min((each.marking for each in written), key=lambda marking: marking.value)
        states.mark_trans_unit(self._unit, self._target, least_trusted, is_whole_unit)
        mids = {self._mid(each.segment) for each in written}
        for candidate in children(self._unit, "alt-trans"):
            if _is_ours(candidate) and candidate.get("mid", "") in mids:
                _remove(candidate)
        for each in reversed(written):
            if (definition := self._pair.trados_definitions.get(each.segment.label)) is not None:
                states.mark_trados_segment(definition, each.marking)
            if each.provenance.state != "edited":
                candidate = _add_after(self._target, "alt-trans")
                if mid := self._mid(each.segment):
                    candidate.set("mid", mid)
                candidate.attrib.update({"origin": each.origin, "match-quality": each.percent})
                _add_copy(candidate, _in_namespace_of(self._target, "target"), each.target)

    def _mid(self, segment: XliffSegment) -> str:
        """Return the `mid` by which a candidate refers to the segment, which is empty for the whole unit."""
        return "" if segment.source is self._source else segment.source.get("mid", "")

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
        return _target_after(segment.source)

    def mark(self, written: Sequence[WrittenSegment], is_whole_unit: bool) -> None:
        holder = self._unit.find(f"{{{_MATCHES_NAMESPACE}}}matches")
        if holder is None:  # modules come first
            holder = self._unit.makeelement(f"{{{_MATCHES_NAMESPACE}}}matches", nsmap={"mtc": _MATCHES_NAMESPACE})
            holder.tail = _indent_of(self._unit[0])
            self._unit.insert(0, holder)
        earlier = {match.get("ref"): match for match in children(holder, "match") if _is_ours(match)}
        taken_ids = {element.get("id") for element in self._unit.iter("{*}*")}
        for each in written:
            element = each.target.getparent()
            assert element is not None
            states.mark_segment(element, each.marking)
            if (match := earlier.pop(f"#{element.get('id')}", None)) is not None:
                _remove(match)
            if each.provenance.state != "edited":
                if not element.get("id"):
                    element.set("id", _new_segment_id(each.segment, taken_ids))
                self._add_match(holder, each, f"#{element.get('id')}")
        if not children(holder, "match"):  # it may not be empty
            _remove(holder)

    def _add_match(self, holder: Element, written: WrittenSegment, reference: str) -> None:
        """Add a segment's candidate, with copies of its source, its target and the original data of their codes."""
        match_type = {"memory": "tm", "model": "mt"}[written.provenance.origin]
        attributes = {"ref": reference, "type": match_type, "origin": written.origin, "matchQuality": written.percent}
        match = etree.SubElement(holder, f"{{{_MATCHES_NAMESPACE}}}match", attributes)
        source = written.segment.source
        data_ids = dict.fromkeys(code.get(name) for code in source.iter("{*}*") for name in _DATA_REFERENCES)
        if data := [self._original_data[data_id] for data_id in data_ids if data_id in self._original_data]:
            etree.SubElement(match, _in_namespace_of(source, "originalData")).extend(map(copy.deepcopy, data))
        _add_copy(match, source.tag, source)
        _add_copy(match, written.target.tag, written.target)

    @cached_property
    def _original_data(self) -> dict[str | None, Element]:
        return {data.get("id", ""): data for data in self._unit.iterfind("{*}originalData/{*}data")}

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
        if (note.text or "").partition("[")[0] in prefixes:
            _remove(note)


def _remove(element: Element) -> None:
    """Remove an element, and leave what follows it indented as it was."""
    parent = element.getparent()
    assert parent is not None
    if (previous := element.getprevious()) is not None:
        previous.tail = element.tail
    parent.remove(element)


def _new_segment_id(segment: XliffSegment, taken_ids: set[str | None]) -> str:
    """Return an id that nothing in the unit has, for a segment that a candidate must refer to."""
    segment_id = f"{ADDED_ID_PREFIX}{segment.label or 1}"
    while segment_id in taken_ids:
        segment_id = ADDED_ID_PREFIX + segment_id
    return segment_id


def _is_ours(candidate: Element) -> bool:
    return candidate.get("origin", "").startswith(_ORIGIN_PREFIX)


def _add_copy(parent: Element, tag: str, content: Element) -> None:
    """Add an element of this name, with a copy of another's content."""
    element = etree.SubElement(parent, tag)
    if space := content.get(XML_SPACE):
        element.set(XML_SPACE, space)
    element.text = content.text
    element.extend(map(copy.deepcopy, content))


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
