import pytest
import torch

from dgl_fair.kernels.checks import difference
from dgl_fair.kernels.standardize import standardize


@pytest.mark.parametrize("shape", [(1, 5, 3), (2, 131, 19), (1, 40, 200)])
def test_equals_the_reference(device, shape):
    points = torch.randn(shape).relu()
    points[..., 0] = 0  # a dead unit
    assert difference(standardize, [points], device) < 1e-4


def test_scale_and_shift_change_nothing(device):
    points = torch.randn(1, 50, 6).to(device)
    found = standardize(points)
    torch.testing.assert_close(standardize(1e-4 * (points + 3)), found, atol=1e-4, rtol=0)
    assert found.var(1, correction=0).sum().item() == pytest.approx(1, abs=1e-4)


def test_identical_points_stay_finite(device):
    points = torch.full((1, 9, 4), 0.3, device=device, requires_grad=True)
    (out := standardize(points)).square().sum().backward()
    assert not out.any()
    assert not points.grad.any()
