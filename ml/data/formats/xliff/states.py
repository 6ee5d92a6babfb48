"""Why an XLIFF translation is not one to learn from, by the states of the standard, of Trados and of memoQ.

A translation with no state at all counts as finished. A machine's counts only once a reviewer has approved it.
"""

import re
from enum import Enum

from tolmach.ml.data.files.xml import Element


class Mark(Enum):
    """What a state says of a translation. Where several disagree, the first here counts."""

    REJECTED = "rejected"
    NEEDS_TRANSLATION = "needs_translation"
    APPROVED = "approved"
    MACHINE_TRANSLATED = "machine_translated"
    DRAFT = "draft"


# By `state`, `state-qualifier` and `subState`, in which tools may put values of their own.
_STANDARD = {
    Mark.REJECTED: re.compile(r"reject"),
    Mark.NEEDS_TRANSLATION: re.compile(r"^needs-translation$"),
    Mark.APPROVED: re.compile(r"^(final|signed-off|reviewed)$"),
    Mark.MACHINE_TRANSLATED: re.compile(r"\bn?mt\b|machine|^tolmach:needs-review$"),
    Mark.DRAFT: re.compile(r"^initial$|needs-(review|adaptation|l10n)|draft|fuzzy$"),
}
_SUGGESTIONS = {"fuzzy-match", "tm-suggestion"}  # qualifiers that stay when a translator confirms the segment
_TRADOS = {
    "Unspecified": Mark.DRAFT,
    "Draft": Mark.DRAFT,
    "RejectedTranslation": Mark.REJECTED,
    "RejectedSignOff": Mark.REJECTED,
    "ApprovedTranslation": Mark.APPROVED,
    "ApprovedSignOff": Mark.APPROVED,
}
_TRADOS_MACHINES = {"mt", "nmt", "amt"}
_MEMOQ_STATUS = "{MQXliff}status"
_MEMOQ = {
    "NotStarted": Mark.DRAFT,
    "PreTranslated": Mark.DRAFT,
    "PartiallyEdited": Mark.DRAFT,
    "AssembledFromFragments": Mark.DRAFT,
    "AutoJoined": Mark.DRAFT,
    "AutoSplit": Mark.DRAFT,
    "MachineTranslated": Mark.MACHINE_TRANSLATED,
    "Rejected": Mark.REJECTED,
    "Reviewer1Confirmed": Mark.APPROVED,
    "Proofread": Mark.APPROVED,
}


def unit_marks(unit: Element, target: Element) -> set[Mark]:
    """Return the marks of a `trans-unit`, or of a `segment` of XLIFF 2."""
    state = target.get("state") or unit.get("state") or ""
    detail = target.get("state-qualifier") or unit.get("subState") or ""
    marks = {mark for mark, pattern in _STANDARD.items() if pattern.search(state) or pattern.search(detail.lower())}
    if detail in _SUGGESTIONS and state != "translated":
        marks.add(Mark.DRAFT)
    if unit.get("approved") == "yes":
        marks.add(Mark.APPROVED)
    if memoq_mark := _MEMOQ.get(unit.get(_MEMOQ_STATUS, "")):
        marks.add(memoq_mark)
    return marks


def trados_marks(unit: Element) -> dict[str, set[Mark]]:
    """Return the marks of each segment of a unit, by its `mid`."""
    marks_by_id = {}
    for segment in unit.iterfind("{*}seg-defs/{*}seg"):
        marks = {mark} if (mark := _TRADOS.get(segment.get("conf", "Unspecified"))) else set()
        if segment.get("origin") in _TRADOS_MACHINES:
            marks.add(Mark.MACHINE_TRANSLATED)
        marks_by_id[segment.get("id", "").replace(" ", "_x0020_")] = marks
    return marks_by_id


def cause_to_skip(marks: set[Mark]) -> str | None:
    """Return the cause that the import report counts the translation under, or None if it is finished."""
    mark = next((mark for mark in Mark if mark in marks), Mark.APPROVED)
    return None if mark is Mark.APPROVED else mark.value
