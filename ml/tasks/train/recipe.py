"""The recipes that train a model, and their small sections."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from tolmach.ml.attacks.settings import HardenSettings
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, ModelReference, Name, Number, Reference, Settings, by_kind
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.data.tokenizers.settings import TokenizerSettings
from tolmach.ml.families.config import ModelSettings, NewModelSettings
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.tasks.attack.recipe import method_inputs
from tolmach.ml.tasks.gate.settings import GateSettings
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, ResourceSettings
from tolmach.ml.tasks.train.conflicts import ALREADY_RUN, conflict
from tolmach.ml.tasks.train.data_settings import CorpusUse, DataSettings
from tolmach.ml.training.objectives.settings import ObjectiveSettings
from tolmach.ml.training.settings import CheckpointSettings, ReportingSettings, TrainingSettings, ValidationSettings

Kept = Literal["optimizer", "schedule", "best_score", "data_position"]


class LoraSettings(Settings):
    rank: Integer = Field(16, ge=1, le=1024)
    """The inner size of each adapter."""
    alpha: Number = Field(32, gt=0, le=10_000)
    """An adapter's output is multiplied by alpha / rank."""
    dropout: Number = Field(0, ge=0, le=0.9)
    """Of an adapter's input."""


class TuningSettings(Settings):
    """What is taken from the base, and what is trained."""

    freeze: list[Reference] = Field([], max_length=200)
    """Weights that stay as they are, by the start of their names: `encoder`, `decoder`, `source_embedding`,
    `target_embedding`, `decoder.layers.0` and so on."""
    reinitialize: list[Reference] = Field([], max_length=200)
    """Weights that start afresh, likewise."""
    keep: list[Kept] = Field([], max_length=4)
    """What to take over from the base's run, beside its weights."""
    lora: LoraSettings | None = None
    """For an imported model: train small adapters in place of its weights."""
    replay: Number | None = Field(None, ge=0, le=0.9)
    """The share of each epoch's pairs that comes from the base's own corpora, so that the model keeps what it knew. 0
    lets it forget. Automatic: a half."""
    replayed: list[CorpusUse] | None = Field(None, max_length=1000)
    """Which of the base's corpora are replayed. Automatic: all that are at hand and not in `data.train`."""
    interpolation: Number | None = Field(None, ge=0, le=0.9)
    """The share of the base's weights that is mixed back into each checkpoint, which also keeps what it knew.
    Automatic: a half if the base's corpora cannot all be replayed, as for an imported model, and otherwise 0."""


class DecodingSettings(Settings):
    """How long a translation may be, and which tokens it may have."""

    max_length_ratio: Number | None = Field(None, gt=0, le=1024)
    """An output has at most this many tokens per source token, plus 10. Automatic: enough for 99.9% of the
    training pairs, and at least 2."""
    max_sentence_tokens: Integer | None = Field(None, ge=8, le=1024)
    """In service, a longer sentence is translated in parts. Automatic: a quarter more than 99.9% of the training
    sources have, and at least 48; for an imported model, 128."""
    shortlist: bool | None = None
    """Serves faster, by searching only among the tokens that the sources of a batch make likely. A translation may
    then depend on its neighbours. Automatic: as in the base, or else not."""
    raw: bool | None = None
    """Every text goes to the model whole and as it is, as if the request said `raw`. Automatic: with fields, or with
    characters or symbols on either side."""

    @property
    def sentence_tokens(self) -> int:
        return self.max_sentence_tokens or 128


class _Training(JobRecipe):
    makes = "model"

    kind: str
    name: Name
    """The model that this job adds a version to."""
    data: DataSettings
    model: ModelSettings
    objective: ObjectiveSettings = ObjectiveSettings()
    multilingual: MultilingualSettings | None = None
    training: TrainingSettings = TrainingSettings()
    validation: ValidationSettings = ValidationSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    reporting: ReportingSettings = ReportingSettings()
    decoding: DecodingSettings = DecodingSettings()
    gate: GateSettings | None = None
    resources: ResourceSettings = ResourceSettings()

    def inputs(self) -> Iterator[JobInput]:
        yield from super().inputs()
        valid = self.data.valid_corpora()
        for path, name in self.data.corpora().items():
            yield JobInput("corpus", f"data.{path}", name, use="validate" if path in valid else "train")
        if self.objective.distillation:
            yield JobInput("model", "objective.distillation.teacher", self.objective.distillation.teacher)
        if self.gate:
            yield from self.gate.inputs()

    def learned_corpora(self) -> list[CorpusUse]:
        """Return the corpora that the run trains on, each direction of each once."""
        return list({(use.corpus, use.reverse): use for use in self.data.uses()}.values())

    @property
    def selection_metric(self) -> MetricName:
        """Until the recipe is resolved, `bleu` stands for a choice that may also be `chrf`."""
        return self.training.selection_metric or ("bleu" if self.model.translates else "loss")

    @property
    def is_sparse(self) -> bool:
        return max(self.objective.alpha, self.model.attention_alpha, self.model.gate_alpha) > 1

    @property
    def runs_on_ctranslate2(self) -> bool:
        several = self.multilingual
        own_layers = (
            self.is_sparse or self.data.fields or (several and (several.mask_decoding or several.marking != "token"))
        )
        return self.model.family in {"transformer", "pretrained"} and not own_layers


class TrainRecipe(_Training):
    """Train a translation model or a language model from scratch."""

    kind: Literal["train"]
    model: NewModelSettings = NewModelSettings()
    tokenizer: TokenizerSettings = TokenizerSettings()

    @model_validator(mode="after")
    def _makes_sense(self, info: ValidationInfo) -> Self:
        if info.context == ALREADY_RUN:
            return self
        if self.objective.distillation and self.tokenizer.is_customized:
            raise field_error("A student has its teacher's tokenizer. Leave the section 'tokenizer' out.")
        if reason := conflict(self):
            raise field_error(reason)
        return self

    @property
    def tokenizer_from(self) -> str | None:
        """The model whose tokenizer it takes, if it learns none."""
        return self.tokenizer.reuse or (self.objective.distillation.teacher if self.objective.distillation else None)

    def inputs(self) -> Iterator[JobInput]:
        if self.tokenizer.reuse:
            yield JobInput("model", "tokenizer.reuse", self.tokenizer.reuse)
        yield from super().inputs()


class TuneRecipe(_Training):
    """Train a model further, with its own tokenizer."""

    kind: Literal["tune"]
    base: ModelReference
    """The model to start from: `news`, `news:3` or `news@ID`."""
    model: ModelSettings = ModelSettings()
    tuning: TuningSettings = TuningSettings()
    harden: HardenSettings | None = None
    """Trains on perturbed copies of the sources too."""

    @model_validator(mode="after")
    def _report_has_corpus(self) -> Self:
        if self.harden and not self.report_corpus:
            raise field_error("Hardening needs a corpus for its report. Give harden.test or data.valid.")
        if self.harden and self.report_corpus in [use.corpus for use in self.data.uses()]:
            raise field_error("Hardening cannot report on a corpus that it trains on. Give harden.test another.")
        return self

    @property
    def report_corpus(self) -> str:
        """Of a hardening."""
        return (self.harden and self.harden.test) or next(iter(self.data.valid_corpora().values()), "")

    @property
    def tokenizer_from(self) -> str:
        return self.base

    def learned_corpora(self) -> list[CorpusUse]:
        return [*super().learned_corpora(), *(self.tuning.replayed or [])]

    def inputs(self) -> Iterator[JobInput]:
        yield JobInput("model", "base", self.base, use="base")
        yield from super().inputs()
        if self.harden:
            yield JobInput("corpus", "harden.test", self.report_corpus, use="report", for_children=True)
            yield from method_inputs(self.harden.method, "harden.method")
            yield from method_inputs(self.harden.attack, "harden.attack", for_children=True)


TrainingRecipe = TrainRecipe | TuneRecipe
AnyTrainingRecipe = Annotated[TrainingRecipe, by_kind(TrainRecipe, TuneRecipe)]
