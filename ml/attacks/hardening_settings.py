"""The `harden` section of a recipe that tunes."""

from typing import Literal

from pydantic import Field

from tolmach.ml.attacks.settings import AnyTextMethod, Noise, Rate
from tolmach.ml.core.references import CorpusReference
from tolmach.ml.core.settings import Number, Settings

Control = Literal["clean", "random"]


class HardenSettings(Settings):
    method: AnyTextMethod = Noise()
    """What perturbs the training sources."""
    weight: Rate = 0.5
    """The share of the loss that is on perturbed sources."""
    min_source_chrf: Number = Field(50, ge=0, le=100)
    """A copy that is less like its source, case aside, may mean something else, and is not used."""
    test: CorpusReference | None = None
    """The corpus of the report, if not `data.valid`."""
    attack: AnyTextMethod | None = None
    """The report's attack, if not `method`."""
    controls: list[Control] = Field(["clean"], max_length=2)
    """Other tunings of as many updates for the report: on clean data, and on random substitutions."""
