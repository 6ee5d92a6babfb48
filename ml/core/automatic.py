"""Reading a setting that Tolmach may have chosen. Networks import this module, so it imports no library."""

from typing import TypeVar

T = TypeVar("T")


def resolved_value(value: T | None) -> T:
    """Return a setting of a resolved recipe, in which every automatic choice has been made, and so none is None."""
    if value is None:
        raise ValueError("This recipe has not been resolved.")
    return value
