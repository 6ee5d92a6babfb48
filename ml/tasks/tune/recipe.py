"""The recipe that trains an existing model further."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator, model_validator

from tolmach.ml.attacks.settings import HardenSettings
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import MemoryReference, ModelReference, Number, Reference, Settings, by_kind
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.model_section import ModelChanges
from tolmach.ml.families.settings import LoraSettings, TextModelSettings
from tolmach.ml.families.table import DEFAULT_FAMILY, get_text_family
from tolmach.ml.tasks.attack.recipe import method_inputs
from tolmach.ml.tasks.gate.settings import HOLDS_OUT_TEST, GateSettings
from tolmach.ml.tasks.recipe import JobInput
from tolmach.ml.tasks.train.data_settings import DataSettings, TrainCorpora, TrainingCorpus
from tolmach.ml.tasks.train.recipe import BYTES_PER_VALUE, TrainingRecipe, TrainRecipe

RunState = Literal["optimizer", "schedule", "best_score", "data_position"]  # what a tuning can keep of its base's run


class TuningData(DataSettings):
    """What to learn from, and what to validate on."""

    train: TrainCorpora = Field(default_factory=list)
    """The corpus to learn from, or a list of corpora. It may be left out beside `memory`."""
    memory: MemoryReference | None = None
    """A translation memory to learn from: those of its entries that the base has not learned. Some are held out for
    validation and for a gate, unless the recipe names corpora for those."""
    since: ModelReference | None = None
    """A version, such as `news:3`. Only the entries that the memory has gained since its job was submitted count."""

    @model_validator(mode="after")
    def _has_something_to_learn(self) -> Self:
        if not (self.train or self.memory):
            raise field_error("Give 'train' a corpus to learn from, or 'memory' a translation memory.")
        if self.since and not self.memory:
            raise field_error("'since' chooses among the entries of a memory. Give 'memory', or leave it out.")
        if self.memory and any(entry.weight for entry in self.train_entries()):
            raise field_error("A memory's entries have no weight. Leave the weights out, or give a 'temperature'.")
        return self

    @property
    def num_train_corpora(self) -> int:
        return super().num_train_corpora + bool(self.memory)


class TuningSettings(Settings):
    """What a tuning takes from its base model, which weights it trains, and how it avoids forgetting."""

    freeze: list[Reference] = Field([], max_length=200)
    """The weights that stay as they are, by the start of their names: `encoder`, `decoder`, `source_embedding`,
    `target_embedding`, `decoder.layers.0` and so on."""
    reinitialize: list[Reference] = Field([], max_length=200)
    """The weights that start from random values in place of the base's, by the start of their names, such as `decoder`
    or `encoder.layers.0`."""
    keep: list[RunState] = Field([], max_length=4)
    """The states of the base's run to go on from, beside its weights. The settings that each depends on are inherited
    with it."""
    lora: LoraSettings | None = None
    """Trains small low-rank adapters in place of the model's own weights. Only a model from Hugging Face can have
    them."""
    replay: Number | None = Field(None, ge=0, le=0.9)
    """The share of each epoch's pairs that comes from the base's own corpora, so that the model keeps what it knew.
    With 0, it is free to forget. Automatic: a half, or 0 if `training.shuffle` is off."""
    replayed: list[TrainingCorpus] | None = Field(None, max_length=1000)
    """The corpora of the base that are mixed into each epoch. Automatic: all that are still available and not in
    `data.train`."""
    interpolation: Number | None = Field(None, ge=0, le=0.9)
    """The share of the base's weights that is mixed back into each checkpoint, so that the model keeps what it knew.
    Automatic: a half if the base's corpora cannot all be replayed, as for an imported model, and otherwise 0."""


class TuneRecipe(TrainingRecipe):
    """Train an existing model further, with the tokenizer that it has."""

    kind: Literal["tune"]
    base: ModelReference
    """The model to start from, as a name (`news`), a version (`news:3`) or a checkpoint (`news@ID`)."""
    data: TuningData
    model: ModelChanges = ModelChanges()
    tuning: TuningSettings = TuningSettings()
    harden: HardenSettings | None = None
    """Also trains on sources that an attack has perturbed, and reports how well the model then withstands it."""

    @field_validator("gate", mode="wrap")
    @classmethod
    def _let_memory_give_test(cls, gate: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Accept a gate without `better_on` in a tuning on a memory, whose submission fills that in."""
        if gate is not None and "data" in info.data and info.data["data"].memory:
            return GateSettings.model_validate(gate, context=HOLDS_OUT_TEST)
        return validate(gate)

    @model_validator(mode="after")
    def _check_report_corpus(self) -> Self:
        if self.harden and not self.report_corpus:
            raise field_error("Hardening needs a corpus for its report. Give harden.test or data.valid.")
        if self.harden and self.report_corpus in self.data.train_corpora().values():
            raise field_error("Hardening cannot report on a corpus that it trains on. Give harden.test another.")
        return self

    @property
    def report_corpus(self) -> str:
        """The corpus on which a hardening's report attacks the model, or "" if the recipe names none that could be."""
        if self.harden and self.harden.test:
            return self.harden.test
        return next(iter(self.data.valid_corpora().values()), "")

    @property
    def family(self) -> TextFamily[Any]:
        """The base's family once the recipe has inherited its settings, and until then the default one."""
        return get_text_family(self.model.family or DEFAULT_FAMILY)

    @property
    def model_settings(self) -> TextModelSettings:
        settings_class: type[TextModelSettings] = self.family.settings_class
        return settings_class.model_validate(self.model.model_dump(include=set(settings_class.model_fields)))

    @property
    def tokenizer_from(self) -> str:
        return self.base

    @property
    def starts_from(self) -> str:
        return self.base

    @property
    def is_hardening(self) -> bool:
        return self.harden is not None

    @property
    def inherits_selection_metric(self) -> bool:
        return "best_score" in self.tuning.keep and "selection_metric" not in self.training.model_fields_set

    @property
    def bytes_per_parameter(self) -> int:
        if self.tuning.lora or self.tuning.freeze:  # then most parameters may have no gradient and no state
            return BYTES_PER_VALUE
        return super().bytes_per_parameter

    def with_inherited_settings(self, models: Mapping[str, ModelCheckpoint]) -> Self:
        from tolmach.ml.tasks.tune.inheritance import inherit, read_training_recipe  # which imports this module

        base = models[self.base]
        return inherit(self, base.config, read_training_recipe(base))

    def learned_corpora(self) -> list[TrainingCorpus]:
        return [*super().learned_corpora(), *(self.tuning.replayed or [])]

    def inputs(self) -> Iterator[JobInput]:
        yield JobInput("model", "base", self.base, use="base")
        yield from super().inputs()
        if self.data.memory:
            yield JobInput("memory", "data.memory", self.data.memory)
        if self.data.since:
            yield JobInput("model", "data.since", self.data.since)
        if self.harden:
            yield JobInput("corpus", "harden.test", self.report_corpus, use="report", for_children=True)
            yield from method_inputs(self.harden.method, "harden.method")
            yield from method_inputs(self.harden.attack, "harden.attack", for_children=True)


AnyTrainingRecipe = Annotated[TrainRecipe | TuneRecipe, by_kind(TrainRecipe, TuneRecipe)]
