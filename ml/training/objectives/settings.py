"""The `objective` section: the terms of the loss, each with its weight."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, ModelReference, Number, Settings, by_kind
from tolmach.ml.metrics.table import TextMetricName
from tolmach.ml.training.optimization.settings import MAX_UPDATES, Updates

Weight = Annotated[Number, Field(ge=0, le=1000)]
Alpha = Annotated[Number, Field(ge=1, le=4)]


class _Likelihood(Settings):
    weight: Weight = 1
    """The weight of this term in the loss."""


class CrossEntropy(_Likelihood):
    """Cross-entropy, with softmax probabilities."""

    kind: Literal["cross_entropy"] = "cross_entropy"

    @property
    def alpha(self) -> float:
        """The alpha at which entmax is softmax."""
        return 1


class Sparsemax(_Likelihood):
    """The sparsemax loss, under which most tokens have no probability at all."""

    kind: Literal["sparsemax"] = "sparsemax"

    @property
    def alpha(self) -> float:
        """The alpha at which entmax is sparsemax."""
        return 2


class Entmax(_Likelihood):
    """An entmax loss, which lies between cross-entropy and the sparsemax loss."""

    kind: Literal["entmax"] = "entmax"
    alpha: Alpha = 1.5
    """How sparse the output is. The higher it is, the fewer tokens have any probability: 1 is softmax, and 2 is
    sparsemax."""


LikelihoodSettings = Annotated[CrossEntropy | Entmax | Sparsemax, by_kind(CrossEntropy, Entmax, Sparsemax)]


class FenchelYoung(Settings):
    """Label smoothing that mixes a distribution into the target, and works with every likelihood."""

    kind: Literal["fenchel_young"] = "fenchel_young"
    distribution: Literal["uniform", "unigram"] = "uniform"
    """What is mixed into the target: all tokens alike, or each by its frequency in the training targets."""


class Szegedy(Settings):
    """Label smoothing that is spread evenly over the tokens other than the right one."""

    kind: Literal["szegedy"] = "szegedy"


SmoothingSettings = Annotated[FenchelYoung | Szegedy, by_kind(FenchelYoung, Szegedy)]


class _Distillation(Settings):
    weight: Weight = 1
    """The weight of this term in the loss."""
    loss: Literal["divergence", "squared_error"] = "divergence"
    """What is minimised: the divergence from the teacher's probabilities, or the squared error between the two models'
    logits."""
    combine: Literal["addition", "interpolation"] = "addition"
    """Whether this term is simply added to the likelihood. Under `interpolation`, the likelihood counts 1 - weight
    times while there is a teacher."""

    @model_validator(mode="after")
    def _interpolation_weight_at_most_one(self) -> Self:
        if self.combine == "interpolation" and self.weight > 1:
            raise field_error(
                f"An interpolation needs a weight of at most 1; got {self.weight:g}. Lower it, or use addition."
            )
        return self


class DistillationSettings(_Distillation):
    """Learns another model's probabilities for each next token."""

    teacher: ModelReference
    """The model to learn from: `news`, `news:3` or `news@ID`. It must have the same tokenizer as the student."""


class OnlineDistillationSettings(_Distillation):
    """Learns from the run's own best weights, while it does worse than they did."""

    teacher_weights: Literal["best", "moving_average", "mean_of_best"] = "best"
    """What becomes the teacher at a new best score: the weights, their moving average, or the mean of the
    `checkpoints.keep_best` best."""
    patience: Integer = Field(1, ge=1, le=10_000)
    """The number of validations below the best score that switch the distillation on."""
    warmup_epochs: Integer = Field(1, ge=0, le=1_000_000)
    """The number of epochs at the start whose validations do not count towards `patience`."""


class RiskSettings(Settings):
    """Minimum risk training: lowers the expected cost of the model's own translations."""

    weight: Number = Field(1, gt=0, le=1000)
    """The weight of this term in the loss. BLEU and chrF cost up to 100, so they need a smaller one."""
    schedule: Literal["mtl", "warmup", "mix"] = "mtl"
    """When the risk is trained on: always and beside the likelihood (`mtl`), alone after some updates on the likelihood
    (`warmup`), or in place of the likelihood at random (`mix`)."""
    warmup_updates: Updates | None = None
    """Under `warmup`, the number of updates on the likelihood. By default there are none, which suits a trained
    base."""
    probability: Number = Field(0.5, gt=0, le=1)
    """Under `mix`, the share of the updates that are on the risk."""
    candidates: Literal["sample", "beam"] = "sample"
    """Whether the candidate translations are sampled from the model, or found by a beam search."""
    num_candidates: Integer = Field(8, ge=2, le=32)
    """The number of candidate translations of each source."""
    cost: TextMetricName = "edit_distance"
    """The metric that gives a candidate its cost: its score if lower is better, and otherwise 100 minus its score.
    Here `edit_distance` counts tokens."""
    sharpness: Number = Field(1, gt=0, le=100)
    """What the candidates' log-probabilities are multiplied by before they are normalised."""

    @model_validator(mode="after")
    def _only_settings_of_its_schedule(self) -> Self:
        if self.warmup_updates and self.schedule != "warmup":
            raise field_error(f"The schedule {self.schedule} has no 'warmup_updates'. Leave it out, or use warmup.")
        if self.probability != type(self).model_fields["probability"].default and self.schedule != "mix":
            raise field_error(f"The schedule {self.schedule} has no 'probability'. Leave it out, or use mix.")
        return self


class LanguageLossSettings(Settings):
    """Has a multilingual model name its language at every step."""

    weight: Weight = 0.1
    """The weight of this term in the loss."""


class VariationalSettings(Settings):
    """How the family `flowseq` trains: first as an autoencoder, and then on the evidence lower bound."""

    num_samples: Integer = Field(1, ge=1, le=64)
    """The number of draws from the posterior for each pair."""
    autoencoder_updates: Integer | None = Field(None, ge=0, le=MAX_UPDATES)
    """The number of updates as an autoencoder, before the prior joins in. Automatic: a twentieth of the run, and in
    tuning none."""
    kl_warmup_updates: Integer | None = Field(None, ge=0, le=MAX_UPDATES)
    """The number of updates after `autoencoder_updates` over which the weight of the KL divergence rises to 1.
    Automatic: a quarter of the run, and in tuning none unless the prior starts afresh."""


class ObjectiveSettings(Settings):
    """What training minimises: the weighted sum of these terms."""

    likelihood: LikelihoodSettings | None = None
    """The loss on the reference, and with it the mapping from scores to probabilities that the model is decoded by.
    Automatic: the base's, or else `cross_entropy`."""
    smoothing: SmoothingSettings = FenchelYoung()
    """How `training.label_smoothing` is spread."""
    distillation: DistillationSettings | None = None
    online_distillation: OnlineDistillationSettings | None = None
    risk: RiskSettings | None = None
    language: LanguageLossSettings | None = None
    variational: VariationalSettings | None = None

    @property
    def alpha(self) -> float:
        """The likelihood's entmax alpha, which is 1 for softmax."""
        return self.likelihood.alpha if self.likelihood else 1
