"""The optimisers, all from `torch.optim`."""

from torch import nn, optim

from tolmach.ml.recipes.base import resolved
from tolmach.ml.recipes.optimization import Adafactor, Adagrad, Adam, OptimizerSettings, RmsProp, Sgd
from tolmach.ml.recipes.training import TrainingSettings


def make_optimizer(parameters: list[nn.Parameter], settings: TrainingSettings) -> optim.Optimizer:
    """Without a rate, which the trainer sets before every step."""
    decay = resolved(settings.weight_decay)
    match settings.optimizer:
        case Adam(kind=kind, beta1=beta1, beta2=beta2, epsilon=epsilon):
            adam = optim.AdamW if kind == "adamw" else optim.Adam
            return adam(parameters, betas=(float(beta1), float(beta2)), eps=epsilon, weight_decay=decay, fused=True)
        case Adafactor():
            return optim.Adafactor(parameters, weight_decay=decay)
        case Sgd(momentum=momentum):
            return optim.SGD(parameters, momentum=momentum, weight_decay=decay)
        case Adagrad(initial_accumulator=initial, epsilon=epsilon):
            return optim.Adagrad(parameters, initial_accumulator_value=initial, eps=epsilon, weight_decay=decay)
        case RmsProp(beta2=beta2, momentum=momentum, epsilon=epsilon):
            return optim.RMSprop(parameters, alpha=beta2, momentum=momentum, eps=epsilon, weight_decay=decay)


def state_copies(settings: OptimizerSettings) -> int:
    """How many times the parameters' size the first step adds. Adagrad has its state from the start."""
    if isinstance(settings, Sgd | RmsProp):
        return isinstance(settings, RmsProp) + (settings.momentum > 0)
    return 2 if isinstance(settings, Adam) else 0
