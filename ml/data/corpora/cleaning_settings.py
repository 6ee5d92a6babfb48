"""The `data.cleaning` section of a recipe that trains."""

from typing import Any

from pydantic import Field, model_validator

from tolmach.ml.core.settings import Number, Settings


class CleaningSettings(Settings):
    """Which pairs are left out of training. The corpora themselves, and validation, keep all of theirs."""

    enabled: bool = True
    """Whether to clean at all. Without cleaning, only pairs over `training.max_length` are left out."""
    duplicates: bool = True
    """Keep only the first of equal pairs within a corpus."""
    length_ratio: bool = True
    """Drop pairs in which one side is far longer than the other."""
    max_length_ratio: Number = Field(3, gt=1, le=1000)
    """How many times a pair's ratio of target to source characters may be above or below its corpus's median."""
    untranslated: bool = True
    """Drop pairs of several words whose target is a copy of the source."""
    overlap: bool = True
    """Drop pairs whose source is in the validation data, case and punctuation aside."""
    max_share: Number = Field(0.5, gt=0, le=1)
    """The largest share of a corpus that one rule may drop. A rule that would drop more is set aside with a warning.
    At 1, no rule is ever set aside."""

    @model_validator(mode="wrap")
    @classmethod
    def _accept_short_form(cls, data: Any, validate: Any) -> Any:
        """Read `cleaning: false` as `cleaning: {enabled: false}`."""
        return validate({"enabled": data} if isinstance(data, bool | str) else data)  # YAML gives `false` as text
