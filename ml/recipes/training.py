"""The `training` section: the budget, the optimiser and the rhythm of validation."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.recipes.base import Integer, Number, Settings
from tolmach.ml.recipes.mistakes import mistake

MAX_UPDATES = 1_000_000_000


class TrainingSettings(Settings):
    max_minutes: Number | None = Field(None, gt=0, le=525_600)
    """Minutes of training and validation, across attempts. Of several limits, the first reached counts."""
    max_updates: Integer | None = Field(None, ge=1, le=MAX_UPDATES)
    """Updates to train for. Automatic, when there is no limit at all: about 30 epochs' worth."""
    max_epochs: Integer | None = Field(None, ge=1, le=1_000_000)
    """Passes over the training data."""
    seed: Integer = Field(1, ge=0, lt=2**32)
    """Decides the initial weights, the held-out pairs, the order of batches and dropout."""
    batch_tokens: Integer | None = Field(None, ge=16, le=1_000_000)
    """Tokens in an update, as the mean of both sides, without padding. Automatic: from the device."""
    max_length: Integer = Field(256, ge=2, le=1024)
    """Training pairs with more tokens on either side are left out, and counted in the result."""
    learning_rate: Number | None = Field(None, gt=0, le=10)
    """The peak rate of AdamW. Automatic: from the model's width and norm."""
    warmup_updates: Integer | None = Field(None, ge=1, le=MAX_UPDATES)
    """Updates over which the rate rises; the rise ends early where the decay begins. Automatic: from the
    model."""
    decay_share: Number = Field(0.8, gt=0, lt=1)
    """The last part of the budget, over which the rate falls in a line to zero."""
    weight_decay: Number = Field(0.01, ge=0, le=1)
    """AdamW's decoupled weight decay."""
    label_smoothing: Number = Field(0.1, ge=0, lt=1)
    """Share of each target's probability that is spread over the vocabulary."""
    clip_norm: Number = Field(1.0, gt=0)
    """A longer gradient is scaled down to this length."""
    validate_every: Integer | None = Field(None, ge=1, le=MAX_UPDATES)
    """Updates between validations, in place of `num_validations`. There is always one at the end."""
    num_validations: Integer | None = Field(None, ge=1, le=100_000)
    """Validations spread evenly over the budget. Automatic: four, and more in long runs."""
    checkpoint_every: Integer | None = Field(None, ge=1, le=MAX_UPDATES)
    """Updates between further, unscored checkpoints. Every validation saves one anyway."""
    selection_metric: Literal["bleu", "loss"] = "bleu"
    """The validation metric that chooses the best checkpoint."""

    @model_validator(mode="after")
    def _one_rhythm(self) -> Self:
        if self.validate_every and self.num_validations:
            raise mistake("Give 'validate_every' or 'num_validations', not both.")
        return self
