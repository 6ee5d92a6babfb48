"""The requests and answers about documents."""

from datetime import datetime

from tolmach.api.http.schemas import Label, View
from tolmach.api.translation.selection import ModelChoice
from tolmach.ml.translation.documents.document import DocumentWarning
from tolmach.ml.translation.options import SplitMode
from tolmach.store.tables import DocumentState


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
    error: str | None
    """Why the translation has failed."""
    created_at: datetime
