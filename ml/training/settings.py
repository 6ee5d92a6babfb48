"""The sections `training`, `validation`, `checkpoints` and `reporting` of the recipes that train."""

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

CheckpointCount = Annotated[Integer, Field(ge=1, le=100_000)]
Precision = Literal["fp32", "bf16", "fp16"]


class EarlyStopping(Settings):
    """Ends the run before its budget is spent, when validation stops improving."""

    patience: Integer = Field(5, ge=1, le=10_000)
    """The number of validations in a row without improvement that end the run, once its first epoch is over."""
    metric: MetricName | None = None
    """The validation metric to watch, if not the selection metric."""


class RunSettings(Settings):
    """The part of `training` that every model has, whatever its data."""

    max_minutes: Number | None = Field(None, gt=0, le=525_600)
    """The minutes to train and validate for, across attempts. Of several limits, the first reached counts."""
    max_updates: Updates | None = None
    """The number of updates to train for. Automatic, when there is no limit at all: about 30 epochs' worth."""
    max_epochs: Integer | None = Field(None, ge=1, le=1_000_000)
    """The number of passes over the training data."""
    early_stopping: EarlyStopping | None = None
    """Ends the run before its budget is spent, when validation stops improving."""
    min_learning_rate: Number | None = Field(None, gt=0, le=MAX_LEARNING_RATE)
    """Ends the run when the learning rate falls below this after the warm-up. Automatic: 1e-8 under `plateau`."""
    seed: Integer = Field(1, ge=0, lt=2**32)
    """Decides the initial weights, the held-out examples, the order of batches and dropout."""

    accumulation: Integer = Field(1, ge=1, le=10_000)
    """The number of batches that each process adds to one update."""

    optimizer: OptimizerSettings | None = None
    """The optimiser, as a kind alone or with its settings. Automatic: `muon`, and `adamw` in a tuning that replays
    nothing or is of an imported model."""
    schedule: ScheduleSettings = Linear()
    """How the learning rate changes, as a kind alone or with its settings."""
    learning_rate: Number | None = Field(None, gt=0, le=MAX_LEARNING_RATE)
    """The peak learning rate, or under `noam` and `rsqrt` a factor of it. Automatic: from the optimiser and the
    model."""
    warmup_updates: Updates | None = None
    """The number of updates before the learning rate begins to fall. Automatic: from the model."""
    weight_decay: Number | None = Field(None, ge=0, le=1)
    """How strongly each update pulls the weights towards zero. Automatic: 0.1 for `muon`, 0.01 for `adamw`, otherwise
    0."""
    clip_norm: Number | None = Field(None, ge=0, le=1e9)
    """A gradient with a larger norm is scaled down to this one, and 0 turns that off. Automatic: 1, or 0 beside
    `clip_value`."""
    clip_value: Number | None = Field(None, gt=0, le=1e9)
    """Each element of the gradient is cut to this size, after `clip_norm`."""
    moving_average: AverageSettings | None = None
    """An average of the weights, which is validated and served in their place."""

    precision: Precision | Literal["auto"] = "auto"
    """The number format of the matrix products. `auto` is `bf16` where the hardware has it, and otherwise `fp32` on a
    CPU and `fp16` on a GPU."""
    max_skips: Integer = Field(5, ge=1, le=10_000)
    """The job fails once this many updates in a row have been skipped, for lack of memory or for a gradient that is not
    finite."""

    validate_every: Updates | None = None
    """The number of updates between validations, in place of `num_validations`. There is always one at the end."""
    num_validations: Integer | None = Field(None, ge=1, le=100_000)
    """The number of validations, which are spread evenly over the budget. Automatic: four, and more in long runs."""
    checkpoint_every: Updates | None = None
    """The number of updates between further checkpoints, which have no score. Every validation saves one anyway."""
    checkpoint_minutes: Number = Field(10, gt=0, le=525_600)
    """The most minutes between checkpoints."""
    selection_metric: MetricName | None = None
    """The validation metric that chooses the best checkpoint. Automatic: `bleu`, or `chrf` where the validation
    set is too small for that; `loss` for a language model, and `bits_per_dim` for images."""

    @model_validator(mode="after")
    def _one_validation_interval(self) -> Self:
        if self.validate_every and self.num_validations:
            raise field_error("Give 'validate_every' or 'num_validations', not both.")
        return self

    def watched_metrics(self) -> list[MetricName]:
        """Return the metrics that steer the run: those of selection, of early stopping and of the schedule."""
        metrics = [self.selection_metric]
        if self.early_stopping:
            metrics.append(self.early_stopping.metric)
        if isinstance(self.schedule, Plateau):
            metrics.append(self.schedule.metric)
        return [metric for metric in metrics if metric]

    def loss_divisor(self, count: float, examples: float) -> float:
        """Return what an update's summed loss is divided by, given the update's `Loss.count` and `Loss.examples`."""
        return count


class TrainingSettings(RunSettings, BatchSettings):
    """The budget, the batches, the optimiser and the intervals of validation."""

    shuffle: bool = True
    """Whether batches are made of pairs of similar length, and come in random order. Otherwise they follow the
    corpus."""
    max_length: Integer = Field(256, ge=2, le=1024)
    """Training pairs with more tokens on either side are left out, and counted in the result."""
    normalization: Literal["tokens", "sentences", "sentence_means", "none"] = "tokens"
    """What the loss of a whole update is divided by. `sentence_means` divides each sentence's loss by its
    length first, and then by the sentences."""
    label_smoothing: Number | None = Field(None, ge=0, lt=1)
    """The share of each target's probability that is spread over the vocabulary. Automatic: 0.1, or 0 under a sparse
    likelihood and for a language model."""
    bpe_dropout: Number = Field(0, ge=0, lt=1)
    """The probability with which each merge is skipped when a training pair is cut into tokens, anew in each epoch."""
    placeholder_rate: Number = Field(0.1, ge=0, le=1)
    """The share of the pairs in which a few words and their translations become placeholder tokens, so that the model
    learns to copy those. It does not apply to a model from Hugging Face."""
    activation_checkpointing: bool = False
    """Saves memory by computing each layer a second time in the backward pass."""

    def loss_divisor(self, count: float, examples: float) -> float:
        match self.normalization:
            case "tokens":
                return count
            case "sentences" | "sentence_means":
                return examples
            case "none":
                return 1


class ValidationSettings(BatchSettings):
    """What each validation measures."""

    metrics: list[MetricName] | None = Field(None, max_length=20)
    """The metrics to measure, beside the loss, the perplexity and any metric that steers the run. Automatic: `bleu` and
    `chrf`."""
    bleu_tokenizer: BleuTokenizer | None = None
    """The sacreBLEU tokenizer that splits text into words for BLEU. Automatic: from the target language."""
    decode_after: Integer = Field(0, ge=0, le=MAX_UPDATES)
    """Before this update, validations measure loss and perplexity alone. The last one always decodes."""
    diagnostics: bool | None = None
    """Whether to measure the support, the mass outside the beam, the chance of an empty output and the calibration too.
    Automatic: if the likelihood or any attention is sparse."""
    diagnostics_beam_size: Integer = Field(5, ge=1, le=32)
    """The beam size for the diagnostics, which measure the mass outside this beam and compare its result with the empty
    output."""


class CheckpointSettings(Settings):
    """Which checkpoints are kept."""

    keep_last: CheckpointCount = 2
    """How many of the newest checkpoints are kept."""
    keep_best: CheckpointCount = 3
    """How many of the best-scoring checkpoints are kept."""
    average_best: bool | None = None
    """Whether to average the best checkpoints at the end, and keep the result if it scores better than any of them.
    Automatic: yes, unless a budget of minutes has at most four validations."""


class WandbSettings(Settings):
    """Where in Weights & Biases a job's curves go."""

    project: Name = "tolmach"
    """The project that the run goes to."""
    entity: Name | None = None
    """The Weights & Biases team, if not the default one of the worker's WANDB_API_KEY."""
    mode: Literal["online", "offline"] = "online"
    """Whether the run is sent at once, or written `offline` for `wandb sync` to send later."""


class ReportingSettings(Settings):
    """Where the curves go, beside the dashboard and TensorBoard."""

    wandb: WandbSettings | None = None
    """Sends the curves and the recipe to Weights & Biases."""
