"""The `training` section: the budget, the updates and the rhythm of validation."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Name, Number, Settings
from tolmach.ml.data.batches.settings import BatchSettings
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.training.optimization.settings import (
    MAX_UPDATES,
    AverageSettings,
    Linear,
    OptimizerSettings,
    Plateau,
    ScheduleSettings,
    Updates,
)

MAX_LEARNING_RATE = 10_000.0

Precision = Literal["fp32", "bf16", "fp16"]


class EarlyStopping(Settings):
    patience: Integer = Field(5, ge=1, le=10_000)
    """Validations in a row without improvement that end the run, once its first epoch is over."""
    metric: MetricName | None = None
    """The validation metric to watch, if not the selection metric."""


class RunSettings(Settings):
    """What the trainer needs, whatever it trains."""

    max_minutes: Number | None = Field(None, gt=0, le=525_600)
    """Minutes of training and validation, across attempts. Of several limits, the first reached counts."""
    max_updates: Updates | None = None
    """Updates to train for. Automatic, when there is no limit at all: about 30 epochs' worth."""
    max_epochs: Integer | None = Field(None, ge=1, le=1_000_000)
    """Passes over the training data."""
    early_stopping: EarlyStopping | None = None
    """Ends the run before its budget is spent, when validation stops improving."""
    min_learning_rate: Number | None = Field(None, gt=0, le=MAX_LEARNING_RATE)
    """Ends the run when the rate falls below this after the warm-up. Automatic: 1e-8 under `plateau`."""
    seed: Integer = Field(1, ge=0, lt=2**32)
    """Decides the initial weights, the held-out examples, the order of batches and dropout."""

    accumulation: Integer = Field(1, ge=1, le=10_000)
    """Batches that each process adds to one update."""

    optimizer: OptimizerSettings | None = None
    """A kind, alone or with its settings. Automatic: `muon`, and `adamw` in a tuning that replays
    nothing or is of an imported model."""
    schedule: ScheduleSettings = Linear()
    """How the rate changes: a kind, alone or with its settings."""
    learning_rate: Number | None = Field(None, gt=0, le=MAX_LEARNING_RATE)
    """The peak rate; under `noam` and `rsqrt`, their factor. Automatic: from the optimiser and the model."""
    warmup_updates: Updates | None = None
    """Updates before the rate begins to fall. Automatic: from the model."""
    weight_decay: Number | None = Field(None, ge=0, le=1)
    """Automatic: 0.1 for `muon`, 0.01 for `adamw`, otherwise 0."""
    clip_norm: Number | None = Field(None, ge=0, le=1e9)
    """A longer gradient is scaled down to this length; 0 turns that off. Automatic: 1, or 0 beside `clip_value`."""
    clip_value: Number | None = Field(None, gt=0, le=1e9)
    """Each element of the gradient is cut to this size, after `clip_norm`."""
    moving_average: AverageSettings | None = None
    """An average of the weights, which is validated and served in their place."""

    precision: Precision | Literal["auto"] = "auto"
    """Of the matrix products. `auto` is `bf16` where the hardware has it, and otherwise `fp32` on a CPU and `fp16` on
    a GPU."""
    max_skips: Integer = Field(5, ge=1, le=10_000)
    """Updates in a row, skipped for lack of memory or a gradient that is not finite, that fail the job."""

    validate_every: Updates | None = None
    """Updates between validations, in place of `num_validations`. There is always one at the end."""
    num_validations: Integer | None = Field(None, ge=1, le=100_000)
    """Validations spread evenly over the budget. Automatic: four, and more in long runs."""
    checkpoint_every: Updates | None = None
    """Updates between further, unscored checkpoints. Every validation saves one anyway."""
    checkpoint_minutes: Number = Field(10, gt=0, le=525_600)
    """The longest time between checkpoints."""
    selection_metric: MetricName | None = None
    """The validation metric that chooses the best checkpoint. Automatic: `bleu`, or `chrf` where the validation
    set is too small for that; `loss` for a language model, and `bits_per_dim` for images."""

    @model_validator(mode="after")
    def _one_rhythm(self) -> Self:
        if self.validate_every and self.num_validations:
            raise field_error("Give 'validate_every' or 'num_validations', not both.")
        return self

    def watched_metrics(self) -> list[MetricName]:
        """Those that steer the run."""
        watchers = [self.early_stopping, self.schedule if isinstance(self.schedule, Plateau) else None]
        return [own for own in (self.selection_metric, *(watcher and watcher.metric for watcher in watchers)) if own]

    def loss_divisor(self, count: float, examples: float) -> float:
        """Of the summed loss of an update."""
        return count


class TrainingSettings(RunSettings, BatchSettings):
    """The budget, the updates and the rhythm of validation."""

    shuffle: bool = True
    """Without it, batches follow the order of the corpus, and are not sorted by length."""
    max_length: Integer = Field(256, ge=2, le=1024)
    """Training pairs with more tokens on either side are left out, and counted in the result."""
    normalization: Literal["tokens", "sentences", "sentence_means", "none"] = "tokens"
    """What the loss of a whole update is divided by. `sentence_means` divides each sentence's loss by its
    length first, and then by the sentences."""
    label_smoothing: Number | None = Field(None, ge=0, lt=1)
    """Share of each target's probability that is spread over the vocabulary. Automatic: 0.1, or 0 under a sparse
    likelihood and for a language model."""
    bpe_dropout: Number = Field(0, ge=0, lt=1)
    """Probability with which each merge is passed over as a training pair is cut into tokens, anew in each epoch."""
    placeholder_rate: Number = Field(0.1, ge=0, le=1)
    """Share of the pairs in which a few words and their translations become placeholders, so that the model learns
    to carry those. Not for a model from Hugging Face."""
    activation_checkpointing: bool = False
    """Saves memory by computing each layer a second time in the backward pass."""

    def loss_divisor(self, count: float, examples: float) -> float:
        return {"tokens": count, "none": 1}.get(self.normalization, examples)


Count = Annotated[Integer, Field(ge=1, le=100_000)]


class ValidationSettings(BatchSettings):
    """What each validation measures."""

    metrics: list[MetricName] | None = Field(None, max_length=20)
    """Measured beside the loss, the perplexity and any metric that steers the run. Automatic: `bleu` and `chrf`."""
    bleu_tokenizer: BleuTokenizer | None = None
    """sacreBLEU's. Automatic: from the target language."""
    decode_after: Integer = Field(0, ge=0, le=MAX_UPDATES)
    """Before this update, validations measure loss and perplexity alone. The last one always decodes."""
    diagnostics: bool | None = None
    """Also measures support, pruned mass, the empty output and calibration. Automatic: if anything is sparse."""
    diagnostics_beam_size: Integer = Field(5, ge=1, le=32)
    """The beam that the pruned mass lies outside of, and whose result the empty output is held against."""


class CheckpointSettings(Settings):
    """Which checkpoints are kept."""

    keep_last: Count = 2
    """The newest checkpoints to keep."""
    keep_best: Count = 3
    """The best-scoring checkpoints to keep."""
    average_best: bool | None = None
    """At the end, average those, and keep the result if it scores better than any of them. Automatic: unless a
    budget of minutes has at most four validations."""


class WandbSettings(Settings):
    project: Name = "tolmach"
    """The project that the run goes to."""
    entity: Name | None = None
    """The team, if not the default one of the worker's WANDB_API_KEY."""
    mode: Literal["online", "offline"] = "online"
    """`offline` writes a run for `wandb sync` to send later."""


class ReportingSettings(Settings):
    """Where else the curves go."""

    wandb: WandbSettings | None = None
    """Sends the curves and the recipe to Weights & Biases."""
