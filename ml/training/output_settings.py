"""The sections about what a run yields: scores, checkpoints and reports."""

from typing import Annotated, Literal

from pydantic import Field

from tolmach.ml.core.settings import Integer, Name, Settings
from tolmach.ml.metrics.names import BleuTokenizer, Metric
from tolmach.ml.training.optimization.settings import MAX_UPDATES
from tolmach.ml.training.settings import BatchSettings

Count = Annotated[Integer, Field(ge=1, le=100_000)]


class ValidationSettings(BatchSettings):
    """What each validation measures."""

    metrics: list[Metric] | None = Field(None, max_length=20)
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
