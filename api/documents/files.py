"""The files in a document's folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tolmach.store.artifacts import document_key
from tolmach.store.installation import Store
from tolmach.store.tables import DocumentTask


@dataclass(frozen=True)
class DocumentFiles:
    """The paths of one document's files. Each attempt has its own results, so a late one overwrites nothing.

    No file changes once the document is done. What a review changes is in the rows of its segments.
    """

    folder: Path
    source: Path
    result: Path  # as it was first translated
    warnings: Path  # all of that translation's, as JSON Lines
    other_warnings: Path  # those of them that belong to no segment, and so outlast any review
    unit_translations: Path  # a JSON list of texts, into which revised blocks are put
    sketches: Path  # a line for each segment, by which similar ones are found

    @classmethod
    def of(cls, store: Store, task: DocumentTask) -> Self:
        """Return the paths for the document's present attempt."""
        folder = store.artifacts.path(document_key(task.id))
        return cls(
            folder=folder,
            source=folder / "source",
            result=folder / f"result-{task.attempt}",
            warnings=folder / f"warnings-{task.attempt}.jsonl",
            other_warnings=folder / f"other-warnings-{task.attempt}.jsonl",
            unit_translations=folder / f"units-{task.attempt}.json",
            sketches=folder / f"sketches-{task.attempt}.txt",
        )
