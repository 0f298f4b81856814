import pytest
import torch

from dgl_fair.kernels.sinkhorn import Solver, sinkhorn
from tests.gpu.interpreter import run_in_threads


@pytest.mark.gpu
@pytest.mark.parametrize("threads", [2, 6])
def test_programs_that_share_a_sweep_give_the_result_of_one(triton_device, monkeypatch, threads):
    from dgl_fair.kernels.gpu import potentials

    points, pairs = torch.randn(140, 3), {(0, 1): 1.0, (0, 0): -0.5}
    arguments = [0, 90, 140], pairs, Solver(2.0, 1e-2, 50)
    wanted = sinkhorn(points.double(), *arguments)
    if triton_device.type == "cpu":
        run_in_threads(monkeypatch, potentials._solve, threads)
    found = sinkhorn(points.to(triton_device), *arguments)
    assert [*map(float, found)] == pytest.approx([*map(float, wanted)], abs=1e-5)
