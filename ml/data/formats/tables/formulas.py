"""Keeps a spreadsheet from running a sentence as a formula, in a way that an import can undo."""

import re
from collections.abc import Sequence

from tolmach.ml.core.language_pair import LanguagePair

# A spreadsheet takes quote marks off a cell before it looks for a formula.
_FORMULA = re.compile(r"""'*[\s"]*[=+\-@]""")
OWN_HEADING = re.compile(r"(source|target|reference\d+):([A-Za-z0-9][\w-]*)")
FIELD_PREFIX = "field:"  # of the heading of a further source field


def shielded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unshielded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def own_header(languages: LanguagePair, references: int, fields: Sequence[str]) -> list[str]:
    roles = ["target", *(f"reference{n}" for n in range(2, references + 1))][:references]
    sides = [f"source:{languages.source}", *(f"{role}:{languages.target}" for role in roles)]
    return sides + [FIELD_PREFIX + name for name in fields]


def is_own_header(cells: Sequence[str]) -> bool:
    """Only under such a header is an apostrophe a shield. In other people's files it is text."""
    sides = [cell for cell in cells if not cell.startswith(FIELD_PREFIX)]
    return bool(sides) and all(map(OWN_HEADING.fullmatch, sides))
