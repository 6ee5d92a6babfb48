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
    """Orthogonalised momentum for the layers' matrices, and AdamW for all other weights."""

    kind: Literal["muon"] = "muon"
    momentum: Decay = 0.9
    """The decay of the gradient's running mean, for the layers' matrices. All other weights train as under `adamw`."""


class Adam(Settings):
    """Adam, with either kind of weight decay."""

    kind: Literal["adamw", "adam"] = "adamw"
    """`adamw` decays the weights apart from the gradient; `adam` adds the decay to it."""
    beta1: Decay = 0.9
    """The decay of the gradient's running mean."""
    beta2: Decay = 0.98
    """The decay of the running mean of the gradient's square."""
    epsilon: Epsilon = 1e-8
    """What is added to the root of the gradient's mean square, before the step is divided by it."""


class Adafactor(Settings):
    """Adafactor, which needs almost no memory for its state."""

    kind: Literal["adafactor"] = "adafactor"


class Sgd(Settings):
    """Stochastic gradient descent with momentum."""

    kind: Literal["sgd"] = "sgd"
    momentum: Decay = 0.9
    """The share of the last step that is carried into the next."""


class Adagrad(Settings):
    """Adagrad, which divides each step by the root of the sum of all squared gradients."""

    kind: Literal["adagrad"] = "adagrad"
    initial_accumulator: Number = Field(0, ge=0, le=1000)
    """The value at which the sums of squared gradients start."""
    epsilon: Epsilon = 1e-10
    """What is added to the root of a sum of squared gradients, before the step is divided by it."""


class RmsProp(Settings):
    """RMSprop, which divides each step by the root of the gradient's running mean square."""

    kind: Literal["rmsprop"] = "rmsprop"
    beta2: Decay = 0.99
    """The decay of the running mean of the gradient's square."""
    momentum: Decay = 0
    """The share of the last step that is carried into the next."""
    epsilon: Epsilon = 1e-8
    """What is added to the root of the gradient's mean square, before the step is divided by it."""


class Linear(Settings):
    """A rate that rises, stays at its peak, and then falls in a line to zero at the end of the budget."""

    kind: Literal["linear"] = "linear"
    decay_share: Number = Field(0.8, gt=0, lt=1)
    """The last share of the budget, over which the rate falls in a line to zero."""


class RootDecay(Settings):
    """A rate that falls with the root of the update's number."""

    kind: Literal["noam", "rsqrt", "inverse_sqrt"]
    """Under `inverse_sqrt` the rate rises to `learning_rate`. Under `noam` it rises too, but `learning_rate` is only a
    factor, beside one from the model's width. Under `rsqrt` it is a factor too, and the warm-up is flat."""


class Exponential(Settings):
    """A rate that falls by the same factor at every update."""

    kind: Literal["exponential"] = "exponential"
    factor: Share = 0.999995
    """What the rate is multiplied by at every update after the warm-up."""


class Cosine(Settings):
    """A rate that falls from its peak to zero along a cosine."""

    kind: Literal["cosine"] = "cosine"
    cycles: Integer = Field(1, ge=1, le=10_000)
    """How many times the rate falls from its peak to zero. The cycles share the budget after the warm-up."""


class Plateau(Settings):
    """A rate that is lowered whenever validation stops improving."""

    kind: Literal["plateau"] = "plateau"
    metric: MetricName | None = None
    """The validation metric to watch, if not the selection metric."""
    patience: Integer = Field(2, ge=0, le=10_000)
    """How many validations in a row may pass without improvement. The next one lowers the rate."""
    factor: Number = Field(0.5, gt=0, lt=1)
    """What the rate is multiplied by each time that it is lowered."""


class _Average(Settings):
    start_epoch: Integer = Field(1, ge=1, le=1_000_000)
    """The epoch, from 1, with whose first update the average begins."""


class ExponentialAverage(_Average):
    """An average in which older weights count exponentially less."""

    kind: Literal["exponential"] = "exponential"
    rate: Share = 0.01
    """How far the average moves towards the weights at each update: 1 minus the decay."""


class SimpleAverage(_Average):
    """The plain mean of the weights after every update."""

    kind: Literal["simple"] = "simple"


class TwoPhaseAverage(_Average):
    """An exponential average that changes its rate once."""

    kind: Literal["two_phase"] = "two_phase"
    rate: Share = 0.01
    """How far the average moves towards the weights at each update before `switch_update`."""
    late_rate: Share = 0.001
    """How far the average moves towards the weights at each update from `switch_update` on."""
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
    """Return the size of the state that an optimiser's first step adds, in copies of the weights."""
    match settings:
        case Adam() | Muon():  # Muon's second is its room to work in
            return 2
        case RmsProp(momentum=momentum):
            return 2 if momentum else 1
        case Sgd(momentum=momentum):
            return 1 if momentum else 0
        case Adafactor() | Adagrad():  # the first has next to no state, and the second has its own from the start
            return 0
