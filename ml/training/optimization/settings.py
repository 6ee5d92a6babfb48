"""The variants within `training`: optimisers, schedules and moving averages."""

from typing import Annotated, Literal

from pydantic import Field

from tolmach.ml.core.settings import Integer, Number, Settings, by_kind
from tolmach.ml.metrics.table import MetricName

MAX_UPDATES = 1_000_000_000

Updates = Annotated[Integer, Field(ge=1, le=MAX_UPDATES)]
Decay = Annotated[Number, Field(ge=0, lt=1)]
Epsilon = Annotated[Number, Field(ge=1e-30, le=1)]  # a much smaller one is 0 in float32
Share = Annotated[Number, Field(gt=0, le=1)]


class Muon(Settings):
    kind: Literal["muon"] = "muon"
    momentum: Decay = 0.9
    """Decay of the gradient's mean, for the layers' matrices. All other weights train as under `adamw`."""


class Adam(Settings):
    kind: Literal["adamw", "adam"] = "adamw"
    """`adamw` decays the weights apart from the gradient; `adam` adds the decay to it."""
    beta1: Decay = 0.9
    """Decay of the gradient's mean."""
    beta2: Decay = 0.98
    """Decay of its mean square."""
    epsilon: Epsilon = 1e-8
    """Added to the root of the latter."""


class Adafactor(Settings):
    kind: Literal["adafactor"] = "adafactor"


class Sgd(Settings):
    kind: Literal["sgd"] = "sgd"
    momentum: Decay = 0.9
    """Share of the last step that is carried into the next."""


class Adagrad(Settings):
    kind: Literal["adagrad"] = "adagrad"
    initial_accumulator: Number = Field(0, ge=0, le=1000)
    """Where the sums of squared gradients start."""
    epsilon: Epsilon = 1e-10
    """Added to their roots."""


class RmsProp(Settings):
    kind: Literal["rmsprop"] = "rmsprop"
    beta2: Decay = 0.99
    """Decay of the gradient's mean square."""
    momentum: Decay = 0
    """Share of the last step that is carried into the next."""
    epsilon: Epsilon = 1e-8
    """Added to the root of the mean square."""


class Linear(Settings):
    kind: Literal["linear"] = "linear"
    decay_share: Number = Field(0.8, gt=0, lt=1)
    """The last part of the budget, over which the rate falls in a line to zero."""


class RootDecay(Settings):
    kind: Literal["noam", "rsqrt", "inverse_sqrt"]
    """All fall with the root of the update's number. They differ in warm-up, and in what the rate means."""


class Exponential(Settings):
    kind: Literal["exponential"] = "exponential"
    factor: Share = 0.999995
    """Multiplies the rate at every update after the warm-up."""


class Cosine(Settings):
    kind: Literal["cosine"] = "cosine"
    cycles: Integer = Field(1, ge=1, le=10_000)
    """Falls from the peak to zero, which share the budget after the warm-up."""


class Plateau(Settings):
    kind: Literal["plateau"] = "plateau"
    metric: MetricName | None = None
    """The validation metric to watch, if not the selection metric."""
    patience: Integer = Field(2, ge=0, le=10_000)
    """Validations without improvement to bear. The next one lowers the rate."""
    factor: Number = Field(0.5, gt=0, lt=1)
    """Multiplies the rate then."""


class _Average(Settings):
    start_epoch: Integer = Field(1, ge=1, le=1_000_000)
    """The epoch, from 1, with whose first update the average begins."""


class ExponentialAverage(_Average):
    kind: Literal["exponential"] = "exponential"
    rate: Share = 0.01
    """How far the average moves towards the weights at each update: 1 minus the decay."""


class SimpleAverage(_Average):
    kind: Literal["simple"] = "simple"


class TwoPhaseAverage(_Average):
    kind: Literal["two_phase"] = "two_phase"
    rate: Share = 0.01
    """How far the average moves towards the weights at each update."""
    late_rate: Share = 0.001
    """The same, from `switch_update` on."""
    switch_update: Updates
    """The first update of the second phase."""


OptimizerSettings = Annotated[
    Adam | Muon | Adafactor | Sgd | Adagrad | RmsProp, by_kind(Adam, Muon, Adafactor, Sgd, Adagrad, RmsProp)
]
ScheduleSettings = Annotated[
    Linear | RootDecay | Exponential | Cosine | Plateau, by_kind(Linear, RootDecay, Exponential, Cosine, Plateau)
]
AverageSettings = Annotated[
    ExponentialAverage | SimpleAverage | TwoPhaseAverage, by_kind(ExponentialAverage, SimpleAverage, TwoPhaseAverage)
]


def state_copies(settings: OptimizerSettings) -> int:
    """How many times the parameters' size the first step adds. Adagrad has its state from the start."""
    if isinstance(settings, Sgd | RmsProp):
        return isinstance(settings, RmsProp) + (settings.momentum > 0)
    return 2 if isinstance(settings, Adam | Muon) else 0  # Muon's second is its room to work in
