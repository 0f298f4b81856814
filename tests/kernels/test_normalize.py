import pytest
import torch

from dgl_fair.kernels.checks import difference
from dgl_fair.kernels.normalize import normalize
from tests.helpers import relative_error


@pytest.mark.parametrize("shape", [(2, 3), (37, 19), (130, 257)])
def test_equals_the_reference(device, shape):
    right = torch.randn(shape[1])
    op = lambda weight: normalize(weight, right.to(weight, copy=True))  # noqa: E731
    assert difference(op, [torch.randn(shape)], device) < 1e-5


def test_power_steps_reach_the_exact_norm_and_its_gradient(device):
    weight = (torch.randn(9, 7) + 1).to(device).requires_grad_()
    right, probe = torch.randn(7).to(device), torch.randn(9, 7).to(device)
    for _ in range(15):
        found = normalize(weight, right)
    exact = weight / torch.linalg.matrix_norm(weight, 2)
    assert relative_error(found, exact) < 1e-5
    assert (
        relative_error(*(torch.autograd.grad(x, weight, probe)[0] for x in (found, exact))) < 1e-4
    )
