import copy

import pytest
import torch
from torch import nn

from tests.ml.training.trainers import PAIRS, UNEQUAL, small_trainer, update, weights
from tolmach.ml.training.optimization.muon import Muon, orthogonalized


def test_iterations_keep_the_singular_vectors_and_bring_the_values_near_one():
    matrices = torch.randn(3, 8, 20, dtype=torch.float64) * torch.logspace(0, -1.5, 8)[:, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalized(matrices / matrices.norm(dim=(1, 2), keepdim=True)) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(values, diagonal.diag_embed())
    assert 0.6 < diagonal.min() < diagonal.max() < 1.25


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_steps_are_those_of_torchs_muon_and_adamw(dtype):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 24), nn.Linear(24, 8), nn.Linear(8, 12))  # tall, wide, and another shape
    plain, start = copy.deepcopy(model), copy.deepcopy(model)
    muon = Muon(list(model.parameters()), [layer.weight for layer in model], 0.8, 0.5, dtype, lambda _: None)
    muon.param_groups[0]["lr"] = 0.1
    stock = [
        torch.optim.Muon([layer.weight for layer in plain], 0.1, 0.5, 0.8, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([layer.bias for layer in plain], 0.1, (0.9, 0.98), weight_decay=0.5),
    ]
    for scale in (1, 3, 0.5):
        for weight, stock_weight in zip(model.parameters(), plain.parameters(), strict=True):
            weight.grad = scale * torch.randn_like(weight)
            stock_weight.grad = weight.grad.clone()
        for optimizer in (muon, *stock):
            optimizer.step()
    for layer, expected, first in zip(model, plain, start, strict=True):
        torch.testing.assert_close(layer.bias, expected.bias)
        # The stock one iterates in bfloat16.
        assert (layer.weight - expected.weight).norm() < 0.04 * (expected.weight - first.weight).norm()


def test_embeddings_train_as_under_adamw_and_layers_do_not():
    trainers = [small_trainer(optimizer=kind) for kind in ("muon", "adamw")]
    for trainer in trainers:
        update(trainer, [PAIRS])
    by_muon, by_adamw = (dict(trainer.model.named_parameters()) for trainer in trainers)
    differing = {name for name in by_muon if not torch.allclose(by_muon[name], by_adamw[name])}
    assert differing == {name for name in by_muon if by_muon[name].dim() == 2} - {"source_embedding.weight"}


def test_a_matrix_whose_gradient_is_zero_or_missing_stays():
    still, unused = nn.Parameter(torch.ones(4, 4)), nn.Parameter(torch.ones(4, 4))
    optimizer = Muon([still, unused], [still, unused], 0.9, 0, torch.float32, lambda _: None)
    optimizer.param_groups[0]["lr"], still.grad = 1, torch.zeros(4, 4)
    optimizer.step()
    assert still.equal(unused)


def test_accumulation_makes_the_same_update():
    whole, parts = small_trainer(optimizer="muon"), small_trainer(optimizer="muon")
    update(whole, [PAIRS], 1e-3)
    update(parts, UNEQUAL, 1e-3)
    torch.testing.assert_close(weights(whole), weights(parts), rtol=0, atol=1e-9)
