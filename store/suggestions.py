"""Help for a name that was not found."""

import difflib
from collections.abc import Iterable


def nearest_or(advice: str, name: str, known: Iterable[str]) -> str:
    """A question with the nearest known name, if one is near; otherwise the advice."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
    return f"Did you mean {nearest[0]!r}? If not: {advice}" if nearest else advice
