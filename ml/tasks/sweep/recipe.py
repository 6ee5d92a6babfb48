"""The recipe that searches for another's best settings."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from tolmach.ml.core.field_errors import FieldErrors, field_error
from tolmach.ml.core.settings import Integer, Name, Number, Settings, Text
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.gate.settings import GateSettings
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, ResourceSettings
from tolmach.ml.tasks.tune.recipe import AnyTrainingRecipe


def _as_written(value: object) -> object:
    """YAML gives us text. Only its field knows a value's type, but in a result a number should look like one."""
    with suppress(ValueError, RecursionError):
        if isinstance(value, str) and isinstance(parsed := json.loads(value), bool | int | float):
            return parsed
    return value


_WITHIN = Field(ge=-(10**15), le=10**15)
Choice = Annotated[
    bool | Annotated[int, _WITHIN] | Annotated[float, _WITHIN] | Annotated[Text, Field(max_length=1000)],
    BeforeValidator(_as_written),
]

# Not what a score means, nor what the recipe names, which is checked once for all trials.
_SEARCHABLE = re.compile(
    r"(model|checkpoints)\..+|objective\.(?!distillation\.teacher$).+|"
    r"training\.(?!selection_metric).+|tuning\.(replay|interpolation)|tokenizer\.vocabulary_size|data\.train\.\d+\.weight"
)
_CHANGES_THE_LOSS = re.compile(r"tokenizer\.vocabulary_size|objective\.likelihood(\.kind|\.alpha)?")


class Range(Settings):
    choices: list[Choice] | None = Field(None, min_length=2, max_length=100)
    """The values to try, in place of `low` and `high`."""
    low: Annotated[Number, _WITHIN] | None = None
    """The least value to try."""
    high: Annotated[Number, _WITHIN] | None = None
    """The greatest."""
    log: bool = False
    """Spread over orders of magnitude."""
    integer: bool = False
    """Whole numbers only."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is not None or self.low is None or self.high is None or self.low >= self.high:
            raise field_error("Give either 'choices', or a 'low' and a higher 'high'.")
        if self.log and self.low <= 0:
            raise field_error("With 'log', 'low' must be above 0.")
        if self.integer and (self.low % 1 or self.high % 1):
            raise field_error("With 'integer', 'low' and 'high' must be whole numbers.")
        return self

    def probes(self) -> list[Any]:
        """Values that the field must take if it is to take all."""
        if self.low is None or self.high is None:
            return list(self.choices or [])
        return [self.low, self.high] if self.integer else [self.low, self.high, self.low + (self.high - self.low) / 3.1]


class SweepRecipe(JobRecipe):
    """Run a recipe with different settings, and make the best trial the model's version."""

    makes = "model"

    kind: Literal["sweep"]
    name: Name
    """The model that this job adds a version to."""
    recipe: AnyTrainingRecipe
    """What each trial runs. It needs no name."""
    search: dict[Text, Range] = Field(min_length=1, max_length=30)
    """By the dotted path of a field of `recipe`."""
    trials: Integer = Field(12, ge=1, le=1000)
    """How many sets of values to try."""
    parallel: Integer = Field(2, ge=1, le=1000)
    """Trials that are queued or running at once. With fewer, each learns from more earlier ones."""
    prune: bool = True
    """Cancel a trial that lies behind the median of those that have finished."""
    seed: Integer = Field(1, ge=0, lt=2**31)
    """Of the search."""
    gate: GateSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _lend_name(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("recipe"), dict) and "name" in data:
            return data | {"recipe": data["recipe"] | {"name": data["name"]}}
        return data

    @model_validator(mode="after")
    def _search_fits(self) -> Self:
        if self.recipe.gate:
            raise field_error("A trial is never promoted. Move 'gate' from 'recipe' up to the sweep.")
        kept = self.recipe.tuning.keep if self.recipe.kind == "tune" else []
        if "best_score" in kept and "selection_metric" not in self.recipe.training.model_fields_set:
            raise field_error("The trials would take their base's metric. Give recipe.training.selection_metric.")
        if "training.seed" in self.search and not self.recipe.data.valid:
            raise field_error("The seed chooses the held-out pairs, so scores could not be compared. Give data.valid.")
        for path, values in self.search.items():
            if inner := [other for other in self.search if other.startswith(f"{path}.")]:
                raise field_error(f"{inner[0]!r} lies within {path!r}. Search one of the two.")
            if len(path) > 100 or not _SEARCHABLE.fullmatch(path):
                raise field_error(
                    f"Cannot search {path!r:.80}. Name a field of training, model, objective or checkpoints, "
                    "tuning.replay, tuning.interpolation, tokenizer.vocabulary_size, or data.train.N.weight."
                )
            metric = self.recipe.selection_metric
            if _CHANGES_THE_LOSS.fullmatch(path) and not get_metric(metric).needs_decoding:
                raise field_error(
                    f"{path!r} changes what the {metric} measures, so trials could not be compared by it."
                )
            try:
                for value in values.probes():
                    self.recipe.with_values({path: value})
            except LookupError:
                raise field_error(f"The recipe has no field {path!r:.80} to search.") from None
            except ValidationError as error:
                hint = " Add 'integer: true'." if error.errors()[0]["type"] == "int_from_float" else ""
                raise field_error(f"The search does not fit the recipe. {FieldErrors(error.errors())}{hint}") from None
        return self

    @property
    def resources(self) -> ResourceSettings:
        return self.recipe.resources

    def inputs(self) -> Iterator[JobInput]:
        yield from super().inputs()
        for item in self.recipe.inputs():
            if item.use == "make":
                continue
            # The sweep pins the models itself, so that all trials get the same checkpoints.
            for_trials = item.type != "model"
            use = "read" if item.use == "report" else item.use  # a trial gets no report of its hardening
            yield replace(item, path=f"recipe.{item.path}", use=use, for_children=for_trials)
        if self.gate:
            yield from self.gate.inputs()
