"""The `data.cleaning` section of a recipe that trains."""

from typing import Any

from pydantic import Field, model_validator

from tolmach.ml.core.settings import Number, Settings


class CleaningSettings(Settings):
    """Which pairs are left out of training. The corpora themselves, and validation, keep all of theirs."""

    enabled: bool = True
    """Without cleaning, only pairs over `training.max_length` are left out."""
    duplicates: bool = True
    """Keep only the first of equal pairs within a corpus."""
    length_ratio: bool = True
    """Drop pairs in which one side is far longer than the other."""
    max_length_ratio: Number = Field(3, gt=1, le=1000)
    """How many times a pair's ratio of characters may be above or below that of its corpus."""
    untranslated: bool = True
    """Drop pairs of several words whose target is a copy of the source."""
    overlap: bool = True
    """Drop pairs whose source is in the validation data, case and punctuation aside."""
    max_share: Number = Field(0.5, gt=0, le=1)
    """A rule that would drop more than this share of a corpus does not fit it, and is set aside with a warning. At 1,
    no rule is ever set aside."""

    @model_validator(mode="wrap")
    @classmethod
    def _switch_alone(cls, data: Any, validate: Any) -> Any:
        return validate({"enabled": data} if isinstance(data, bool | str) else data)  # YAML gives `false` as text
