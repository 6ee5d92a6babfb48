"""The segments of XLIFF 1.2 and 2: which need a translation, where it goes, and how it is marked for review.

Trados (`sdl:`) and memoQ (`mq:`) write XLIFF 1.2, but keep locks and states in attributes of their own.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tolmach.ml.data.files.xml import Element, children, inherited, local_name
from tolmach.ml.data.formats.xliff.codes import name_of
from tolmach.ml.translation.documents.xliff_inline import XML_SPACE, text_of

_SDL = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
_MEMOQ = "MQXliff"
_MEMOQ_STATUS = f"{{{_MEMOQ}}}status"
_UNTRANSLATED = frozenset(["new", "needs-translation", "initial", "NotStarted"])
_CLOSED = frozenset(["final", "signed-off", "reviewed", "Proofread", "Reviewer1Confirmed"])
_CLOSED_IN_TRADOS = frozenset(["ApprovedTranslation", "ApprovedSignOff"])


@dataclass
class Segment:
    label: str  # that tells it from the others of its unit; empty if there are none
    source: Element
    target: Element | None
    is_locked: bool
    is_marked_untranslated: bool

    @property
    def needs_translation(self) -> bool:
        source = text_of(self.source).strip()
        if self.is_locked or not (source or len(self.source)):
            return False
        if self.target is None:
            return True
        if target := text_of(self.target).strip():
            return target == source and self.is_marked_untranslated  # tools fill a target with its source until then
        return bool(source) or not len(self.target)  # a source of codes alone must be copied


class XliffUnit(ABC):
    """A `trans-unit` of XLIFF 1.2, or a `unit` of XLIFF 2."""

    def __init__(self, element: Element) -> None:
        self.element = element
        self.id = element.get("id") or element.get("resname")
        self._is_locked = inherited(element, "translate") == "no" or _has_lock(element)
        self.segments = list(self._read_segments())

    @abstractmethod
    def _read_segments(self) -> Iterator[Segment]: ...

    @abstractmethod
    def open_target(self, segment: Segment) -> Element:
        """Return the element for a segment's translation, which is made if need be, and marked for review."""

    @abstractmethod
    def replace_notes(self, segments: Sequence[Segment], notes: Sequence[str]) -> None:
        """Add notes, and remove those that we left on these segments before. Each begins with its `note_prefix`."""


class Version1Unit(XliffUnit):
    def _read_segments(self) -> Iterator[Segment]:
        unit, source, target = self.element, self._source, _child(self.element, "target")
        if source is None or unit.get("restype") == "x-gettext-domain-header":
            return
        states = {unit.get(_MEMOQ_STATUS), None if target is None else target.get("state")}
        is_locked = self._is_locked or bool(states & _CLOSED)
        is_untranslated = bool(states & _UNTRANSLATED)
        sources, targets = _marked_segments(source), _marked_segments(target)
        if sources and not targets and target is not None and text_of(target).strip():
            whole = Segment("", source, target, is_locked, is_untranslated)
            if not whole.needs_translation:  # it was translated without regard to its segments
                yield whole
                return
        if not sources:
            yield Segment("", source, target, is_locked, is_untranslated)
        for mid, mark in sources.items():
            state = self._trados_states.get(mid, mark)
            is_closed = _has_lock(state) or state.get("conf") in _CLOSED_IN_TRADOS or mark.get("translate") == "no"
            is_copy = state.get("origin") == "source" and state.get("conf") in {None, "Unspecified", "Draft"}
            yield Segment(mid, mark, targets.get(mid), is_locked or is_closed, is_untranslated or is_copy)

    def open_target(self, segment: Segment) -> Element:
        assert self._source is not None
        target = self._target
        target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
        self.element.attrib.pop("approved", "")
        if _MEMOQ in self.element.nsmap.values():
            self.element.set(_MEMOQ_STATUS, "MachineTranslated")
            self.element.attrib.pop(f"{{{_MEMOQ}}}percent", "")
        if segment.source is self._source:
            return target
        if (state := self._trados_states.get(segment.label)) is not None:
            state.attrib.update({"conf": "Draft", "origin": "mt", "origin-system": "Tolmach"})
            for attribute in ("percent", "text-match"):  # of a match that it no longer has
                state.attrib.pop(attribute, "")
        return self._target_marks[segment.label]

    def replace_notes(self, segments: Sequence[Segment], notes: Sequence[str]) -> None:
        _remove_notes([note for note in children(self.element, "note") if note.get("from") == "tolmach"], segments)
        for text in reversed(notes):  # right after the target, because extensions must come last
            note = _add_after(self._target, "note")
            note.attrib.update({"from": "tolmach", "annotates": "target"})
            note.text = text

    @cached_property
    def _source(self) -> Element | None:
        """A target follows the segmented source, if there is one."""
        segmented = _child(self.element, "seg-source")
        return _child(self.element, "source") if segmented is None else segmented

    @cached_property
    def _target(self) -> Element:
        assert self._source is not None
        return _target_after(self._source)

    @cached_property
    def _target_marks(self) -> dict[str, Element]:
        """The target's segments. If it lacks some, it is laid out anew like the source, with those that it has."""
        assert self._source is not None
        existing = _marked_segments(self._target)
        if existing.keys() >= _marked_segments(self._source).keys():
            return existing
        layout = copy.deepcopy(self._source)
        marks = _marked_segments(layout)
        for mid, mark in marks.items():
            mark.text, mark[:] = (existing[mid].text, list(existing[mid])) if mid in existing else (None, [])
        self._target.text, self._target[:] = layout.text, list(layout)
        return marks

    @cached_property
    def _trados_states(self) -> dict[str, Element]:
        """By `mid`. Trados writes the space in the id of a split segment as `_x0020_` there."""
        states = self.element.iterfind(f"{_SDL}seg-defs/{_SDL}seg")
        return {state.get("id", "").replace(" ", "_x0020_"): state for state in states}


class Version2Unit(XliffUnit):
    def _read_segments(self) -> Iterator[Segment]:
        elements = children(self.element, "segment")
        for number, element in enumerate(elements, 1):
            if (source := _child(element, "source")) is not None:
                label = element.get("id", str(number)) if len(elements) > 1 else ""
                state = element.get("state")
                is_locked = self._is_locked or _has_lock(element) or state in _CLOSED
                yield Segment(label, source, _child(element, "target"), is_locked, state in _UNTRANSLATED)

    def open_target(self, segment: Segment) -> Element:
        element = segment.source.getparent()
        assert element is not None
        element.attrib.update({"state": "translated", "subState": "tolmach:needs-review"})  # `reviewed` comes next
        return _target_after(segment.source)

    def replace_notes(self, segments: Sequence[Segment], notes: Sequence[str]) -> None:
        holder = _child(self.element, "notes")
        if holder is None and not notes:
            return
        if holder is None:  # after any extensions, and before all else
            first = next(self.element.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
            holder = first.makeelement(_in_namespace_of(first, "notes"))
            holder.tail = _indent(first)
            first.addprevious(holder)
        _remove_notes([note for note in children(holder, "note") if note.get("category") == "tolmach"], segments)
        for text in notes:
            note = holder.makeelement(_in_namespace_of(holder, "note"), {"category": "tolmach", "appliesTo": "target"})
            note.text = text
            holder.append(note)
        if not children(holder, "note"):  # it may not be empty
            self.element.remove(holder)


def note_prefix(segment: Segment) -> str:
    return f"Segment {segment.label}: " if segment.label else ""


def _remove_notes(notes: Sequence[Element], segments: Sequence[Segment]) -> None:
    prefixes = {note_prefix(segment) for segment in segments}
    for note in notes:
        parent = note.getparent()
        if parent is not None and (note.text or "").partition("[")[0] in prefixes:
            if (previous := note.getprevious()) is not None:
                previous.tail = note.tail
            parent.remove(note)


def _has_lock(element: Element) -> bool:
    """Each tool has the attribute `locked` in a namespace of its own."""
    values = (value for name, value in element.attrib.items() if str(name).rpartition("}")[2] == "locked")
    return any(value.lower() in {"true", "yes", "1", "locked"} for value in values)


def _marked_segments(content: Element | None) -> dict[str, Element]:
    """Return the segments of a source or a target of XLIFF 1.2, by their `mid`."""
    marks = [] if content is None else list(_outermost_segments(content))
    by_mid = {mark.get("mid", ""): mark for mark in marks}
    if len(by_mid) == len(marks) and "" not in by_mid:
        return by_mid
    return {str(number): mark for number, mark in enumerate(marks, 1)}


def _outermost_segments(parent: Element) -> Iterator[Element]:
    for child in parent:
        if name_of(child) == "mrk" and child.get("mtype") == "seg":
            yield child
        elif name_of(child) in {"g", "mrk"}:
            yield from _outermost_segments(child)


def _child(parent: Element, name: str) -> Element | None:
    return next(parent.iterchildren(f"{{*}}{name}"), None)


def _target_after(source: Element) -> Element:
    parent = source.getparent()
    assert parent is not None
    if (target := _child(parent, "target")) is None:
        target = _add_after(source, "target")
        if space := source.get(XML_SPACE):
            target.set(XML_SPACE, space)
    return target


def _add_after(sibling: Element, name: str) -> Element:
    """Return a new element, which is indented like its sibling."""
    element = sibling.makeelement(_in_namespace_of(sibling, name))
    element.tail, sibling.tail = sibling.tail, None
    sibling.addnext(element)
    sibling.tail = _indent(sibling)
    return element


def _indent(element: Element) -> str | None:
    parent = element.getparent()
    space = None if parent is None else parent.text
    return space if space and space.isspace() else None


def _in_namespace_of(element: Element, name: str) -> str:
    return element.tag.removesuffix(local_name(element)) + name
