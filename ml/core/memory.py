"""What the pipeline asks of a translation memory, whether that is in the database or in a job's own process."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

MAX_ENTRY_CHARACTERS = 10_000  # of a source, and of a target


class Entry(NamedTuple):
    """A source with the translation that a team has approved."""

    source: str
    target: str
    context: str = ""  # what tells it from other entries of the same source, such as a `msgctxt` or a resource key


class Memory(Protocol):
    """A translation memory as it is now. Each method answers for many sources at once, in their order."""

    def exact_entries(self, queries: Sequence[tuple[str, str]]) -> list[list[Entry]]:
        """Return for each source and context the entries that may be its exact match, the preferred first.

        Those are the entry with its `literal_key` and its context, the newest with its `literal_key` in any context,
        and then the newest few with its `pattern_key`, those of its context first.
        """

    def similar_entries(self, sources: Sequence[str]) -> list[list[Entry]]:
        """Return for each source a few dozen entries that share its rarer words, the newest first.

        Its best match is among them as a rule. The caller ranks them by `similarity`.
        """
