"""The states and locks of XLIFF's translations: those of the standard, of Trados (`sdl:`) and of memoQ (`mq:`).

An import asks which translations are finished, and so fit to learn from. A document asks which may be written, and
marks each new one as a machine's, so that no later import learns from it before a reviewer has approved it.
"""

import re
from collections.abc import Iterable
from enum import Enum

from tolmach.ml.data.files.xml import Element


class TranslationStatus(Enum):
    """What a state says of a translation. Where several disagree, the first here counts."""

    REJECTED = "rejected"
    NEEDS_TRANSLATION = "needs_translation"
    APPROVED = "approved"
    MACHINE_TRANSLATED = "machine_translated"
    DRAFT = "draft"


_MEMOQ_NAMESPACE = "MQXliff"
MEMOQ_STATUS = f"{{{_MEMOQ_NAMESPACE}}}status"

_OUR_SUBSTATE = "tolmach:needs-review"
_APPROVED_STATES = ("final", "signed-off", "reviewed")
_UNTRANSLATED_STATES = frozenset(["new", "needs-translation", "initial", "NotStarted"])
# By `state`, `state-qualifier` and `subState`, in which tools may put values of their own.
_STANDARD_PATTERNS = {
    TranslationStatus.REJECTED: re.compile(r"reject"),
    TranslationStatus.NEEDS_TRANSLATION: re.compile(r"^needs-translation$"),
    TranslationStatus.APPROVED: re.compile(rf"^({'|'.join(_APPROVED_STATES)})$"),
    TranslationStatus.MACHINE_TRANSLATED: re.compile(rf"\bn?mt\b|machine|^{_OUR_SUBSTATE}$"),
    TranslationStatus.DRAFT: re.compile(r"^initial$|needs-(review|adaptation|l10n)|draft|fuzzy$"),
}
_SUGGESTIONS = {"fuzzy-match", "tm-suggestion"}  # qualifiers that stay when a translator confirms the segment
_TRADOS_STATUSES = {
    "Unspecified": TranslationStatus.DRAFT,
    "Draft": TranslationStatus.DRAFT,
    "RejectedTranslation": TranslationStatus.REJECTED,
    "RejectedSignOff": TranslationStatus.REJECTED,
    "ApprovedTranslation": TranslationStatus.APPROVED,
    "ApprovedSignOff": TranslationStatus.APPROVED,
}
_TRADOS_MACHINE_ORIGINS = {"mt", "nmt", "amt"}
_MEMOQ_STATUSES = {
    "NotStarted": TranslationStatus.DRAFT,
    "PreTranslated": TranslationStatus.DRAFT,
    "PartiallyEdited": TranslationStatus.DRAFT,
    "AssembledFromFragments": TranslationStatus.DRAFT,
    "AutoJoined": TranslationStatus.DRAFT,
    "AutoSplit": TranslationStatus.DRAFT,
    "MachineTranslated": TranslationStatus.MACHINE_TRANSLATED,
    "Rejected": TranslationStatus.REJECTED,
    "Reviewer1Confirmed": TranslationStatus.APPROVED,
    "Proofread": TranslationStatus.APPROVED,
}


def pair_statuses(pair: Element, target: Element) -> set[TranslationStatus]:
    """Return all that a `trans-unit`, or a `segment` of XLIFF 2, says of the translation in its target."""
    state = target.get("state") or pair.get("state") or ""
    qualifier = target.get("state-qualifier") or pair.get("subState") or ""
    statuses = {
        status
        for status, pattern in _STANDARD_PATTERNS.items()
        if pattern.search(state) or pattern.search(qualifier.lower())
    }
    if qualifier in _SUGGESTIONS and state != "translated":
        statuses.add(TranslationStatus.DRAFT)
    if pair.get("approved") == "yes":
        statuses.add(TranslationStatus.APPROVED)
    if memoq_status := _MEMOQ_STATUSES.get(pair.get(MEMOQ_STATUS, "")):
        statuses.add(memoq_status)
    return statuses


def trados_statuses(definition: Element) -> set[TranslationStatus]:
    """Return all that Trados's definition of a segment, an `sdl:seg`, says of its translation."""
    statuses = set()
    if status := _TRADOS_STATUSES.get(definition.get("conf", "Unspecified")):
        statuses.add(status)
    if definition.get("origin") in _TRADOS_MACHINE_ORIGINS:
        statuses.add(TranslationStatus.MACHINE_TRANSLATED)
    return statuses


def unfinished_status(statuses: set[TranslationStatus]) -> TranslationStatus | None:
    """Return the status by which a translation is unfinished, or None if it is approved or has no status at all."""
    deciding = next((status for status in TranslationStatus if status in statuses), None)
    return None if deciding is TranslationStatus.APPROVED else deciding


def is_approved(states: Iterable[str]) -> bool:
    """Return whether any of these states, of the standard or of memoQ, says that a reviewer has signed the text off."""
    return any(
        state in _APPROVED_STATES or _MEMOQ_STATUSES.get(state) is TranslationStatus.APPROVED for state in states
    )


def is_untranslated(states: Iterable[str]) -> bool:
    """Return whether any of these states, of the standard or of memoQ, says that nobody has begun to translate."""
    return not _UNTRANSLATED_STATES.isdisjoint(states)


def is_copied_source(definition: Element) -> bool:
    """Return whether Trados says that a segment's target is an unconfirmed copy of its source."""
    return definition.get("origin") == "source" and TranslationStatus.DRAFT in trados_statuses(definition)


def has_lock(element: Element) -> bool:
    """Return whether an element is locked. Each tool has the attribute `locked` in a namespace of its own."""
    values = (value for name, value in element.attrib.items() if str(name).rpartition("}")[2] == "locked")
    return any(value.lower() in {"true", "yes", "1", "locked"} for value in values)


class Marking(Enum):
    """What a document says of a translation that it has been given, from the least trusted to the most."""

    MACHINE = 1
    EXACT_MATCH = 2  # of a memory, but made for another context or brought up to date, so still to be reviewed
    CONTEXT_MATCH = 3
    REVIEWED = 4


_VERSION_1_MARKS = {  # the state, its qualifier, and memoQ's status
    Marking.MACHINE: ("needs-review-translation", "mt-suggestion", "MachineTranslated"),
    Marking.EXACT_MATCH: ("needs-review-translation", "leveraged-tm", "PreTranslated"),
    Marking.CONTEXT_MATCH: ("translated", "exact-match", "ManuallyConfirmed"),
    Marking.REVIEWED: ("signed-off", "", "Reviewer1Confirmed"),
}
_TRADOS_MARKS = {
    Marking.MACHINE: {"conf": "Draft", "origin": "mt"},
    Marking.EXACT_MATCH: {"conf": "Draft", "origin": "tm"},
    Marking.CONTEXT_MATCH: {"conf": "Translated", "origin": "tm", "percent": "100"},
    Marking.REVIEWED: {"conf": "ApprovedTranslation", "origin": "interactive"},
}


def mark_trans_unit(unit: Element, target: Element, marking: Marking, is_whole_unit: bool) -> None:
    """Mark the target of a unit of XLIFF 1.2, in the standard's words and in memoQ's.

    The state is that of all its segments, so a unit that also has somebody else's is never signed off.
    """
    state, qualifier, memoq_status = _VERSION_1_MARKS[marking]
    if not is_whole_unit and marking in {Marking.CONTEXT_MATCH, Marking.REVIEWED}:
        if pair_statuses(unit, target) & {TranslationStatus.DRAFT, TranslationStatus.MACHINE_TRANSLATED}:
            return  # the other segments are still to be reviewed
        state, qualifier, memoq_status = "translated", "", "ManuallyConfirmed"
    target.attrib.update({"state": state, "state-qualifier": qualifier})
    if not qualifier:
        del target.attrib["state-qualifier"]
    unit.attrib.pop("approved", "")
    if state == "signed-off":
        unit.set("approved", "yes")
    if _MEMOQ_NAMESPACE in unit.nsmap.values():
        unit.set(MEMOQ_STATUS, memoq_status)
        unit.attrib.pop(f"{{{_MEMOQ_NAMESPACE}}}percent", "")


def mark_trados_segment(definition: Element, marking: Marking) -> None:
    """Mark a translation in Trados's definition of its segment."""
    for attribute in ("percent", "text-match"):  # of a match that it no longer has
        definition.attrib.pop(attribute, "")
    for attribute, value in _TRADOS_MARKS[marking].items():
        definition.set(attribute, value)
    definition.set("origin-system", "Tolmach")


def mark_segment(segment: Element, marking: Marking) -> None:
    """Mark the translation of a `segment` of XLIFF 2. The standard has no state for one that needs a review."""
    segment.set("state", "reviewed" if marking is Marking.REVIEWED else "translated")
    if marking in {Marking.MACHINE, Marking.EXACT_MATCH}:
        segment.set("subState", _OUR_SUBSTATE)
    else:
        segment.attrib.pop("subState", "")
