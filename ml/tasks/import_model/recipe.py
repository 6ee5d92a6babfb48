"""The recipe that brings in a model from elsewhere."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import FileReference, Language, Name, Reference, Repository, Revision, Text
from tolmach.ml.families.settings import DecodingSettings
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, OneProcess


class ImportRecipe(JobRecipe):
    """Make a version from a Hugging Face model, from another Tolmach's export, or from the output of `tolmach run`."""

    makes = "model"

    kind: Literal["import"]
    name: Name
    """The model that this job adds a version to."""
    repository: Repository | None = None
    """A Marian (OPUS-MT), M2M-100, NLLB or T5 model on the Hugging Face hub."""
    revision: Revision | None = None
    """Its branch, tag or commit."""
    file: FileReference | None = None
    """An upload: an export, or a checkpoint in a zip archive."""
    folder: Reference | None = None
    """A Hugging Face model, a checkpoint or the output of `tolmach run`, within the workers' TOLMACH_IMPORT_FOLDER."""
    source_language: Language | None = None
    """A Hugging Face model needs it. For one of ours, if given, it must be the model's."""
    target_language: Language | None = None
    """Likewise."""
    prefix: Annotated[Text, Field(max_length=200)] | None = None
    """Text before each source, for T5 and Marian. Automatic: from the languages."""
    decoding: DecodingSettings = DecodingSettings()
    resources: OneProcess = OneProcess()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.repository, self.file, self.folder].count(None) != 2:
            raise field_error("Give one of 'repository', 'file' and 'folder'.")
        if self.repository and not (self.source_language and self.target_language):
            raise field_error("Give a Hugging Face model its 'source_language' and 'target_language'.")
        if self.revision and not self.repository:
            raise field_error("Only a 'repository' has a 'revision'.")
        if self.decoding.shortlist:
            raise field_error("A shortlist is learned in training, so an import cannot add one. Leave it out.")
        return self

    def inputs(self) -> Iterator[JobInput]:
        yield from super().inputs()
        if self.file:
            yield JobInput("file", "file", self.file)
