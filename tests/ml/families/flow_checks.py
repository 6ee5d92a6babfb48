"""What must hold of every flow."""

import torch
from torch.testing import assert_close


@torch.no_grad()
def randomized(model, size=0.2):
    """In float64. New couplings do next to nothing, in which a fault could hide."""
    for weight in model.double().eval().parameters():
        weight.add_(size * torch.randn_like(weight))
    return model


def assert_is_a_flow(flow, x, context, rows_of_each):
    """It inverts, and each example's log-determinant is that of its own block of the Jacobian."""
    y, log_determinant = flow(x, context)
    back, negated = flow.inverse(y, context)
    assert_close((back, negated), (x, -log_determinant))
    assert not torch.allclose(x, y)
    jacobian = torch.autograd.functional.jacobian(lambda own: flow(own, context)[0], x).reshape(x.numel(), -1)
    places = torch.arange(x.numel()).split([rows * x[0].numel() for rows in rows_of_each])
    blocks = [jacobian[own][:, own] for own in places]
    assert_close(torch.block_diag(*blocks), jacobian)
    assert_close(torch.stack([block.slogdet().logabsdet for block in blocks]), log_determinant)
