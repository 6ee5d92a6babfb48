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
    """The name of the model that this job adds a version to."""
    repository: Repository | None = None
    """The Marian (OPUS-MT), M2M-100, NLLB or T5 model to download from the Hugging Face hub, as OWNER/NAME."""
    revision: Revision | None = None
    """The branch, tag or commit of the repository to download, if not its main branch."""
    file: FileReference | None = None
    """The uploaded file to import, which is an export of Tolmach or a checkpoint in a zip archive."""
    folder: Reference | None = None
    """The folder to import, within the workers' TOLMACH_IMPORT_FOLDER. It holds a Hugging Face model, a checkpoint or
    the output of `tolmach run`."""
    source_language: Language | None = None
    """The language that the model translates from. A Hugging Face model needs it. A Tolmach model knows its own, which
    this must match if it is given."""
    target_language: Language | None = None
    """The language that the model translates into. A Hugging Face model needs it. A Tolmach model knows its own, which
    this must match if it is given."""
    prefix: Annotated[Text, Field(max_length=200)] | None = None
    """The text that a T5 or Marian model reads before each source, such as `translate English to German: `. Automatic:
    from the languages."""
    decoding: DecodingSettings = DecodingSettings()
    resources: OneProcess = OneProcess()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        origins = [origin for origin in (self.repository, self.file, self.folder) if origin is not None]
        if len(origins) != 1:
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
