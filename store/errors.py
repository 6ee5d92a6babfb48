"""The errors with which the store refuses a request or a setup. Each message is written for the user."""

import difflib
from collections.abc import Iterable


class Refusal(Exception):
    """The base of all errors that are the request's fault. The API gives each subclass an HTTP status."""


class NotFound(Refusal):
    """The request names something that does not exist."""


class Forbidden(Refusal):
    """The request's key may not do this."""


class Conflict(Refusal):
    """The request is valid, but cannot be carried out in the present state of things."""


class Invalid(Refusal):
    """The request cannot be carried out as it is written."""


class SetupError(Exception):
    """The service cannot start until its operator changes something."""


def with_suggestion(advice: str, name: str, known_names: Iterable[str]) -> str:
    """Return the advice for a name that was not found, after "Did you mean ...?" if a known name is close to it."""
    nearest = difflib.get_close_matches(name, list(known_names), n=1, cutoff=0.8)
    return f"Did you mean {nearest[0]!r}? If not: {advice}" if nearest else advice
