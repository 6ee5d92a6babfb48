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


def _parse_choice(value: object) -> object:
    """Return a text that spells a number or a boolean as that, so that it looks like one in the result.

    YAML gives us only text, and a choice has no field that would know its type.
    """
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            if isinstance(parsed, bool | int | float):
                return parsed
    return value


_BOUNDED = Field(ge=-(10**15), le=10**15)
Choice = Annotated[
    bool | Annotated[int, _BOUNDED] | Annotated[float, _BOUNDED] | Annotated[Text, Field(max_length=1000)],
    BeforeValidator(_parse_choice),
]

_MAX_PATH_LENGTH = 100
# Trials may not differ in what a score means, nor in the recipe's inputs, which are checked once for all of them.
_SEARCHABLE = re.compile(
    r"(model|checkpoints)\..+|objective\.(?!distillation\.teacher$).+|"
    r"training\.(?!selection_metric).+|tuning\.(replay|interpolation)|tokenizer\.vocabulary_size|data\.train\.\d+\.weight"
)
_CHANGES_THE_LOSS = re.compile(r"tokenizer\.vocabulary_size|objective\.likelihood(\.kind|\.alpha)?")


class SearchRange(Settings):
    """The values that a sweep tries for one field."""

    choices: list[Choice] | None = Field(None, min_length=2, max_length=100)
    """The values to try, in place of `low` and `high`."""
    low: Annotated[Number, _BOUNDED] | None = None
    """The least value to try."""
    high: Annotated[Number, _BOUNDED] | None = None
    """The greatest value to try."""
    log: bool = False
    """Whether to spread the values evenly over orders of magnitude."""
    integer: bool = False
    """Whether to try only whole numbers."""

    @model_validator(mode="after")
    def _has_choices_or_bounds(self) -> Self:
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is not None or self.low is None or self.high is None or self.low >= self.high:
            raise field_error("Give either 'choices', or a 'low' and a higher 'high'.")
        if self.log and self.low <= 0:
            raise field_error("With 'log', 'low' must be above 0.")
        if self.integer and (self.low % 1 or self.high % 1):
            raise field_error("With 'integer', 'low' and 'high' must be whole numbers.")
        return self

    def sample_values(self) -> list[Any]:
        """Return a few values such that a field which takes these takes all of the range."""
        if self.low is None or self.high is None:
            return list(self.choices or [])
        if self.integer:
            return [self.low, self.high]
        fractional = self.low + (self.high - self.low) / 3.1  # which a field of whole numbers refuses
        return [self.low, self.high, fractional]


class SweepRecipe(JobRecipe):
    """Run a recipe with different settings, and make the best trial the model's version."""

    makes = "model"

    kind: Literal["sweep"]
    name: Name
    """The model that this job adds a version to."""
    recipe: AnyTrainingRecipe
    """The recipe that each trial runs. It needs no name."""
    search: dict[Text, SearchRange] = Field(min_length=1, max_length=30)
    """The values to try, by the dotted path of a field of `recipe`."""
    trials: Integer = Field(12, ge=1, le=1000)
    """How many sets of values to try."""
    parallel: Integer = Field(2, ge=1, le=1000)
    """The number of trials that are queued or running at once. With fewer, each learns from more earlier ones."""
    prune: bool = True
    """Whether to cancel a trial that lies behind the median of those that have finished."""
    seed: Integer = Field(1, ge=0, lt=2**31)
    """The seed with which the search draws its values."""
    gate: GateSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_the_trials(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("recipe"), dict) and "name" in data:
            return data | {"recipe": data["recipe"] | {"name": data["name"]}}
        return data

    @model_validator(mode="after")
    def _trials_can_be_compared(self) -> Self:
        if self.recipe.gate:
            raise field_error("A trial is never promoted. Move 'gate' from 'recipe' up to the sweep.")
        if self.recipe.named("memory"):
            raise field_error(
                "A trial cannot tune on a memory. Tune on it once, and name the corpora that this stores."
            )
        if self.recipe.inherits_selection_metric:
            raise field_error("The trials would take their base's metric. Give recipe.training.selection_metric.")
        if "training.seed" in self.search and not self.recipe.data.valid:
            raise field_error("The seed chooses the held-out pairs, so scores could not be compared. Give data.valid.")
        for path, search_range in self.search.items():
            self._require_searchable(path)
            self._require_valid_values(path, search_range)
        return self

    def _require_searchable(self, path: str) -> None:
        """Refuse a field that trials may not differ in, or that contains another which is searched."""
        for inner_path in self.search:
            if inner_path.startswith(f"{path}."):
                raise field_error(f"{inner_path!r} lies within {path!r}. Search one of the two.")
        if len(path) > _MAX_PATH_LENGTH or not _SEARCHABLE.fullmatch(path):
            raise field_error(
                f"Cannot search {path!r:.80}. Name a field of training, model, objective or checkpoints, "
                "tuning.replay, tuning.interpolation, tokenizer.vocabulary_size, or data.train.N.weight."
            )
        metric = self.recipe.selection_metric
        if _CHANGES_THE_LOSS.fullmatch(path) and not get_metric(metric).needs_decoding:
            raise field_error(f"{path!r} changes what the {metric} measures, so trials could not be compared by it.")

    def _require_valid_values(self, path: str, search_range: SearchRange) -> None:
        """Refuse a range with a value that the field at this path does not take."""
        try:
            for value in search_range.sample_values():
                self.recipe.with_values({path: value})
        except LookupError:
            raise field_error(f"The recipe has no field {path!r:.80} to search.") from None
        except ValidationError as error:
            hint = " Add 'integer: true'." if error.errors()[0]["type"] == "int_from_float" else ""
            raise field_error(f"The search does not fit the recipe. {FieldErrors(error.errors())}{hint}") from None

    @property
    def resources(self) -> ResourceSettings:
        """The resources of each trial. The gate's jobs take their device and priority from these too."""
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
