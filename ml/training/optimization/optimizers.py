"""The optimiser that a recipe asks for."""

import torch
from torch import nn, optim

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.training.distributed.replicas import Replica
from tolmach.ml.training.optimization import muon
from tolmach.ml.training.optimization.settings import Adafactor, Adagrad, Adam, Muon, RmsProp, Sgd
from tolmach.ml.training.settings import RunSettings


def make_optimizer(model: nn.Module, settings: RunSettings, replica: Replica) -> optim.Optimizer:
    """Return the optimiser of the model's trained weights. The trainer sets its learning rate at every step."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    decay = resolved_value(settings.weight_decay)
    match resolved_value(settings.optimizer):
        case Muon(momentum=momentum):
            dtype = torch.bfloat16 if settings.precision == "bf16" else parameters[0].dtype
            return muon.Muon(
                parameters, _layer_matrices(model), momentum, decay, dtype, replica.broadcast_across_machines
            )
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


def _layer_matrices(model: nn.Module) -> set[torch.Tensor]:
    """Return the weights that Muon orthogonalises: the layers' matrices, but none with a row for each token."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    linear = {
        module.weight
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear | nn.Conv2d) and "lm_head" not in name
    }
    cells = [module for module in model.modules() if isinstance(module, nn.RNNBase | nn.RNNCellBase)]
    recurrent = {weight for cell in cells for weight in cell.parameters() if weight.dim() == 2}
    return (linear | recurrent) - embeddings
