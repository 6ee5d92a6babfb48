"""The recipe that brings in a model from elsewhere."""

from typing import Literal, Self

from pydantic import model_validator

from tolmach.ml.recipes.base import Language, Name
from tolmach.ml.recipes.job import JobRecipe, OneProcess, Reference
from tolmach.ml.recipes.mistakes import mistake


class ImportRecipe(JobRecipe):
    """Make a version from another Tolmach's export, or from the output of `tolmach run`."""

    kind: Literal["import"]
    name: Name
    """The model that this job adds a version to."""
    file: Reference | None = None
    """An upload: an export, or a checkpoint in a zip archive."""
    folder: Reference | None = None
    """A checkpoint or the output of `tolmach run`, within the workers' TOLMACH_IMPORT_FOLDER."""
    source_language: Language | None = None
    """If given, it must be the model's."""
    target_language: Language | None = None
    """Likewise."""
    resources: OneProcess = OneProcess()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.file is None) == (self.folder is None):
            raise mistake("Give either 'file' or 'folder'.")
        return self

    def named_files(self) -> dict[str, str]:
        return {"file": self.file} if self.file else {}
