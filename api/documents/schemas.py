"""The requests and answers about documents."""

from collections.abc import Mapping
from datetime import datetime
from typing import Self

from tolmach.api.http.schemas import Label, View
from tolmach.api.translation.selection import ModelChoice
from tolmach.ml.translation.documents.document import DocumentWarning
from tolmach.ml.translation.options import SplitMode
from tolmach.store.tables import DocumentState, DocumentTask


class NewDocument(ModelChoice):
    """The query of a file to translate: its name, and the model to translate it with."""

    name: Label
    """The file's name, whose ending says its format."""
    split: SplitMode = "auto"
    """Where the file's text is cut for the model, as in `/translate`."""


class DocumentView(View):
    """A file that has been sent for translation, and how far that has come."""

    id: str
    name: str
    key_id: str
    """The id of the key that has sent the document."""
    model: str
    memory: str | None = None
    """The name of the translation memory that it is translated with, and that its review writes to."""
    source_language: str
    target_language: str
    characters: int
    """The characters of its text, which its key is charged for."""
    state: DocumentState
    fraction: float
    """The share that is translated, from 0 to 1."""
    split: SplitMode
    warnings: list[str]
    """The first 100 warnings, each as a line of text with its place in the file."""
    warning_details: list[DocumentWarning]
    """The first 100 warnings, each as an object. `/documents/{id}/warnings` lists them all."""
    warning_counts: dict[str, int]
    """The number of all warnings, by code."""
    num_segments: int | None
    """The number of its segments, once it is done and if it can be reviewed."""
    num_reviewed: int
    revision: int
    """It grows whenever a review changes the translation."""
    error: str | None
    """Why the translation has failed."""
    created_at: datetime

    @classmethod
    def of(cls, task: DocumentTask, memory_names: Mapping[str | None, str]) -> Self:
        """Return the view of a document, given the names of memories by their ids."""
        return cls.model_validate(task).model_copy(update={"memory": memory_names.get(task.memory_id)})
