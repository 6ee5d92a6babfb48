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


def mark_trans_unit_for_review(unit: Element, target: Element) -> None:
    """Say in a unit of XLIFF 1.2 that a machine has written its target, in the standard's words and in memoQ's."""
    target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
    unit.attrib.pop("approved", "")
    if _MEMOQ_NAMESPACE in unit.nsmap.values():
        unit.set(MEMOQ_STATUS, "MachineTranslated")
        unit.attrib.pop(f"{{{_MEMOQ_NAMESPACE}}}percent", "")


def mark_trados_segment_for_review(definition: Element) -> None:
    """Say in Trados's definition of a segment that a machine has drafted its translation."""
    definition.attrib.update({"conf": "Draft", "origin": "mt", "origin-system": "Tolmach"})
    for attribute in ("percent", "text-match"):  # of a match that it no longer has
        definition.attrib.pop(attribute, "")


def mark_segment_for_review(segment: Element) -> None:
    """Say in a `segment` of XLIFF 2 that a machine has translated it. The standard's next state is `reviewed`."""
    segment.attrib.update({"state": "translated", "subState": _OUR_SUBSTATE})
