"""Reading a setting that Tolmach may have chosen. Networks import this, so it needs no library."""

from typing import TypeVar

T = TypeVar("T")


def resolved_value(value: T | None) -> T:
    """The value of a setting that is automatic in a user's recipe, and so never None in a resolved one."""
    if value is None:
        raise ValueError("This recipe has not been resolved.")
    return value
