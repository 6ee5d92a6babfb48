"""An entry of a translation memory as it travels in files, with its author and its time."""

from datetime import datetime
from typing import NamedTuple


class SignedEntry(NamedTuple):
    """An entry with who has written it, and when."""

    source: str
    target: str
    context: str = ""
    author: str = ""  # empty if it is not known
    authored_at: datetime | None = None

    @property
    def num_bytes(self) -> int:
        """What its texts take of a project's storage."""
        return len((self.source + self.target + self.context).encode())


class SourcedEntry(NamedTuple):
    """An entry that is being imported, with the id of the corpus that it is from, if it is from one."""

    corpus_id: str | None
    entry: SignedEntry


def plural_context(context: str, form: int) -> str:
    """Return the context of one plural form of a message that has this `msgctxt`: `menu[1]`, or `[1]` without any."""
    return f"{context}[{form}]"
