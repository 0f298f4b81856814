import pytest
import torch

from dgl_fair.kernels.checks import difference
from dgl_fair.kernels.sinkhorn import Solver, sinkhorn


@pytest.mark.parametrize(
    ("bounds", "width"), [([0, 1, 3, 4], 2), ([0, 57, 101, 130], 5), ([0, 150, 170, 240], 70)]
)
def test_several_clouds_equal_the_reference(device, bounds, width):
    pairs, solver = {(0, 1): 1.0, (1, 2): 0.7, (0, 0): -0.5}, Solver(0.5 * width, 1e-5, 500)
    points = torch.randn(bounds[-1], width)
    assert difference(lambda z: sinkhorn(z, bounds, pairs, solver)[0], [points], device) < 2e-4


def test_too_few_iterations_show_in_the_error(device):
    points = torch.randn(60, 3).to(device)
    few, many = (
        sinkhorn(points, [0, 30, 60], {(0, 1): 1}, Solver(0.5, 1e-3, n))[1] for n in (2, 500)
    )
    assert many < 1e-3 < few


def test_layers_that_each_get_a_thread_equal_the_reference():
    pairs = {(0, 1): 1.0, (1, 1): -0.5, (2, 3): 0.7, (2, 2): -0.5}
    bounds, solver = [0, 57, 101, 130, 240], Solver(2.0, 1e-5, 500)
    found = difference(
        lambda z: sinkhorn(z, bounds, pairs, solver)[0], [torch.randn(240, 5)], torch.device("cpu")
    )
    assert found < 2e-4
