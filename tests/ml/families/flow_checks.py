"""What must hold of every flow."""

import torch
from torch.testing import assert_close


@torch.no_grad()
def randomized(model, size=0.2):
    """Return the network in float64 with noise on its weights, because new couplings could hide a fault."""
    for weight in model.double().eval().parameters():
        weight.add_(size * torch.randn_like(weight))
    return model


def assert_is_a_flow(flow, x, context, rows_of_each):
    """Assert that it inverts, and that each example's log-determinant is that of its block of the Jacobian."""
    y, log_determinant = flow(x, context)
    back, negated = flow.inverse(y, context)
    assert_close((back, negated), (x, -log_determinant))
    assert not torch.allclose(x, y)
    jacobian = torch.autograd.functional.jacobian(lambda point: flow(point, context)[0], x).reshape(x.numel(), -1)
    by_example = torch.arange(x.numel()).split([rows * x[0].numel() for rows in rows_of_each])
    blocks = [jacobian[indices][:, indices] for indices in by_example]
    assert_close(torch.block_diag(*blocks), jacobian)
    assert_close(torch.stack([block.slogdet().logabsdet for block in blocks]), log_determinant)
