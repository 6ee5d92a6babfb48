"""Keeps a spreadsheet from running a sentence as a formula, in a way that an import can undo."""

import re
from collections.abc import Sequence

from tolmach.ml.corpora.stored import Languages

# A spreadsheet takes quote marks off a cell before it looks for a formula.
_FORMULA = re.compile(r"""'*[\s"]*[=+\-@]""")
OWN_HEADING = re.compile(r"(source|target|reference\d+):([A-Za-z0-9][\w-]*)")


def shielded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unshielded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def own_header(languages: Languages, references: int) -> list[str]:
    roles = ["target", *(f"reference{n}" for n in range(2, references + 1))][:references]
    return [f"source:{languages.source}", *(f"{role}:{languages.target}" for role in roles)]


def is_own_header(cells: Sequence[str]) -> bool:
    """Only under such a header is an apostrophe a shield. In other people's files it is text."""
    return bool(cells) and all(map(OWN_HEADING.fullmatch, cells))
