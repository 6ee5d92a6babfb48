"""The recipe that trains a model of text from scratch, and the base that it shares with the recipe of a tuning."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import ValidationInfo, model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Name, Settings
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.data.tokenizers.hints import Hints
from tolmach.ml.data.tokenizers.settings import TokenizerSettings
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.families.config import TextModelConfig
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.model_section import TextModelSection, default_settings
from tolmach.ml.families.settings import DecodingSettings, TextModelSettings
from tolmach.ml.families.table import get_text_family
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.tasks.gate.settings import GateSettings
from tolmach.ml.tasks.recipe import ALREADY_RUN, JobInput, JobRecipe, ResourceSettings
from tolmach.ml.tasks.train.conflicts import check_conflicts
from tolmach.ml.tasks.train.data_settings import DataSettings, TrainingCorpus
from tolmach.ml.training.objectives.settings import ObjectiveSettings
from tolmach.ml.training.optimization.settings import Muon, state_copies
from tolmach.ml.training.settings import (
    CheckpointSettings,
    ReportingSettings,
    RunSettings,
    TrainingSettings,
    ValidationSettings,
)

BYTES_PER_VALUE = 4  # weights and their state are in full precision, whatever the arithmetic is in


def bytes_per_trained_parameter(training: RunSettings) -> int:
    """Return the memory that one parameter takes with its gradient, its optimiser's state and any moving average."""
    num_copies = 2 + state_copies(training.optimizer or Muon())  # the weight and its gradient are the first two
    if training.moving_average is not None:
        num_copies += 1
    return num_copies * BYTES_PER_VALUE


class TrainingRecipe(JobRecipe):
    """What the recipes that train a model of text share. A kind overrides the methods in which it differs."""

    makes = "model"

    kind: str
    name: Name
    """The name of the model that this job adds a version to."""
    data: DataSettings
    model: Settings
    objective: ObjectiveSettings = ObjectiveSettings()
    multilingual: MultilingualSettings | None = None
    """Makes one model for several language pairs, which are those of the training corpora."""
    hints: Hints | None = None
    """What the model learns to read beside a sentence: the translation of a memory's best match (`matches`), a
    glossary's `terms`, and the previous sentence (`context`). Automatic: those of the base model, or else none."""
    training: TrainingSettings = TrainingSettings()
    validation: ValidationSettings = ValidationSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    reporting: ReportingSettings = ReportingSettings()
    decoding: DecodingSettings = DecodingSettings()
    gate: GateSettings | None = None
    """Serves the new version only if it does well enough against the served one, or else against its base."""
    resources: ResourceSettings = ResourceSettings()

    @property
    @abstractmethod
    def family(self) -> TextFamily[Any]:
        """The family of the model that the job trains."""

    @property
    @abstractmethod
    def model_settings(self) -> TextModelSettings:
        """The `model` section as the settings of its family. A tuning must have inherited them first."""

    @property
    @abstractmethod
    def tokenizer_from(self) -> str | None:
        """The model whose tokenizer the job takes over, or None if it learns its own."""

    @property
    def tokenizer_settings(self) -> TokenizerSettings:
        """How the job learns its tokenizer. These are the defaults if it takes one over."""
        return TokenizerSettings()

    @property
    def starts_from(self) -> str | None:
        """The model whose weights the job starts from, or None if they are random."""
        return None

    @property
    def is_hardening(self) -> bool:
        """Whether the job also trains on sources that an attack has changed."""
        return False

    @property
    def selection_metric(self) -> MetricName:
        """The metric that chooses the best checkpoint. Until the recipe is resolved, `bleu` may still become `chrf`."""
        default = "bleu" if self.family.translates else "loss"
        return self.training.selection_metric or default

    @property
    def inherits_selection_metric(self) -> bool:
        """Whether the job selects by its base's metric, which is not known until the base is read."""
        return False

    @property
    def bytes_per_parameter(self) -> int:
        """The least memory that each of the model's parameters takes in this job."""
        return bytes_per_trained_parameter(self.training)

    def with_inherited_settings(self, models: Mapping[str, ModelCheckpoint]) -> Self:
        """Return the recipe with whatever it takes over from the models that it names, given by their references."""
        return self

    def inheritable_training(self) -> Self:
        return self

    def inputs(self) -> Iterator[JobInput]:
        yield from super().inputs()
        for path, name in self.data.train_corpora().items():
            yield JobInput("corpus", path, name, use="train")
        for path, name in self.data.valid_corpora().items():
            yield JobInput("corpus", path, name, use="validate")
        if self.objective.distillation:
            yield JobInput("model", "objective.distillation.teacher", self.objective.distillation.teacher)
        if self.gate:
            yield from self.gate.inputs()

    def learned_corpora(self) -> list[TrainingCorpus]:
        """Return the corpora that the run trains on, each only once in each direction."""
        entries = {(entry.corpus, entry.reverse): entry for entry in self.data.train_entries()}
        return list(entries.values())

    def checkpoint_config(self) -> TextModelConfig:
        """Return the description of the model that the job's checkpoints hold."""
        return TextModelConfig(
            model=self.model_settings,
            output_alpha=self.objective.alpha,
            multilingual=self.multilingual,
            has_language_head=self.objective.language is not None,
            fields=self.data.fields or [],
            tags=self.data.tags,
            decoding=self.decoding,
            learned_placeholders=self.training.placeholder_rate > 0,
            hardened=self.is_hardening,
            hints=self.hints or [],
        )


RecipeT = TypeVar("RecipeT", bound=TrainingRecipe)


class TrainRecipe(TrainingRecipe):
    """Train a translation model or a language model from scratch."""

    kind: Literal["train"]
    model: TextModelSection = default_settings()
    """The kind of network, which `family` chooses, and its size."""
    tokenizer: TokenizerSettings = TokenizerSettings()

    @model_validator(mode="after")
    def _check_consistency(self, info: ValidationInfo) -> Self:
        if info.context == ALREADY_RUN:
            return self
        if self.objective.distillation and self.tokenizer.is_customized:
            raise field_error("A student has its teacher's tokenizer. Leave the section 'tokenizer' out.")
        try:
            check_conflicts(self)
        except InputError as conflict:
            raise field_error(str(conflict)) from None
        return self

    @property
    def family(self) -> TextFamily[Any]:
        return get_text_family(self.model.family)

    @property
    def model_settings(self) -> TextModelSettings:
        return self.model

    @property
    def tokenizer_from(self) -> str | None:
        teacher = self.objective.distillation.teacher if self.objective.distillation else None
        return self.tokenizer.reuse or teacher

    @property
    def tokenizer_settings(self) -> TokenizerSettings:
        return self.tokenizer

    def inputs(self) -> Iterator[JobInput]:
        if self.tokenizer.reuse:
            yield JobInput("model", "tokenizer.reuse", self.tokenizer.reuse)
        yield from super().inputs()

    def count_parameters(self) -> int:
        """Return a lower bound on the model's parameters. An automatic size counts as the smallest preset."""
        return self.family.count_parameters(self.model.filled("micro"))
