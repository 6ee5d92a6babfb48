"""How a job's texts go to a model: the settings that evaluations, gates and `translate` jobs share."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import GlossaryReference, MemoryReference, Settings
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.tasks.recipe import JobInput
from tolmach.ml.translation.options import SplitMode, TextFormat, TextOptions


class PipelineSettings(Settings):
    """The options of the pipeline that serves a model. Each means what it means in a request to `/translate`."""

    raw: bool = False
    """Whether each segment goes to the model whole and as it is, and not through the pipeline that serves the model."""
    glossary: GlossaryReference | None = None
    """The glossary to translate with. A name is fixed to one glossary when the job is submitted."""
    memory: MemoryReference | None = None
    """The translation memory to translate with, as it is when the job first translates. No default memory applies."""
    format: TextFormat = TextOptions().format
    """The markup that the segments are in."""
    split: SplitMode = TextOptions().split
    """Where a segment is cut for the model."""

    @model_validator(mode="after")
    def _raw_stands_alone(self) -> Self:
        if self.raw and self.needs_pipeline:
            raise field_error(
                "A raw segment has no glossary, no memory and no format. Leave out either 'raw' or those."
            )
        return self

    @property
    def needs_pipeline(self) -> bool:
        """Whether the settings ask for a glossary, a memory or a markup format, which only the pipeline can apply."""
        return bool(self.glossary or self.memory) or self.format != "text"

    @property
    def pipeline_field(self) -> str:
        """The name of the first field that needs the pipeline, if any does."""
        return "glossary" if self.glossary else "memory" if self.memory else "format"

    def pipeline_inputs(self, prefix: str = "", for_children: bool = False) -> Iterator[JobInput]:
        """Yield the glossary and the memory, if they are named. `prefix` leads to these settings in their recipe."""
        if self.glossary:
            yield JobInput("glossary", f"{prefix}glossary", self.glossary, for_children=for_children)
        if self.memory:
            yield JobInput("memory", f"{prefix}memory", self.memory, for_children=for_children)

    def text_options(self, search: SearchOptions) -> TextOptions:
        """Return the options of a request that has these settings and this search."""
        return TextOptions(**dict(search), raw=self.raw, format=self.format, split=self.split)

    def validate_model(self, name: str, always_raw: bool) -> None:
        """Refuse a glossary, a memory or a format for a model whose texts never go through the pipeline."""
        if always_raw and self.needs_pipeline:
            raise InputError(
                f"{name} takes each text whole and as it is (decoding.raw), so it has no formats, glossaries or "
                f"memories. Leave {self.pipeline_field!r} out."
            )
