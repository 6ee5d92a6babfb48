"""How a job's texts go to a model: the settings that evaluations, gates and `translate` jobs share."""

from typing import Self

from pydantic import model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import GlossaryReference, Settings
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.translation.options import SplitMode, TextFormat, TextOptions


class PipelineSettings(Settings):
    """Each has the meaning that it has in a request to `/translate`."""

    raw: bool = False
    """Each segment goes to the model whole and as it is, and not through the pipeline that serves the model."""
    glossary: GlossaryReference | None = None
    """The terms to translate with. A name is fixed to one glossary when the job is submitted."""
    format: TextFormat = TextOptions().format
    """The markup that the segments are in."""
    split: SplitMode = TextOptions().split
    """Where a segment is cut for the model."""

    @model_validator(mode="after")
    def _raw_stands_alone(self) -> Self:
        if self.raw and (self.glossary or self.format != "text"):
            raise field_error("A raw segment has no glossary and no format. Leave 'raw' out, or the other.")
        return self

    def text_options(self, search: SearchOptions) -> TextOptions:
        return TextOptions(**dict(search), raw=self.raw, format=self.format, split=self.split)

    def validate_model(self, name: str, always_raw: bool) -> None:
        """Refuse a glossary or a format for a model whose texts never go through the pipeline."""
        if always_raw and (self.glossary or self.format != "text"):
            raise InputError(
                f"{name} takes each text whole and as it is (decoding.raw), so it has no formats or glossaries. "
                f"Leave {'glossary' if self.glossary else 'format'!r} out."
            )
