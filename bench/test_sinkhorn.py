"""The divergence and its gradient, each side at its loosest setting that is within 2% of POT's."""

from functools import cache, partial

import pytest
import torch

from dgl_fair.benchmark.transport import geomloss, gradient, pot, pot_kernel
from dgl_fair.kernels.standardize import standardize
from dgl_fair.objectives import sinkhorn_divergence

EPSILON = 0.2  # a tenth of the mean cost
TOLERANCES = [{"tolerance": 10 ** (-power / 2)} for power in range(2, 13)]
SIDES = {
    "ours": (sinkhorn_divergence, TOLERANCES),
    "ot.sinkhorn": (pot_kernel, TOLERANCES),
    "ot.solve_sample": (pot, TOLERANCES),
    "GeomLoss": (geomloss, [{"scaling": scaling} for scaling in (0.5, 0.7, 0.8, 0.9, 0.95, 0.98)]),
}


@cache
def problem(points):
    """Activations of rank 16 before their ReLU, and the converged gradient in float64."""
    torch.manual_seed(0)
    latent = torch.randn(2, points, 16) + torch.tensor([0, 0.2])[:, None, None]
    x, y = standardize((latent @ torch.randn(16, 128)).relu().view(1, -1, 128)).view(2, points, 128)
    return x, y, gradient(partial(pot, epsilon=EPSILON, tolerance=1e-7), x.double(), y.double())


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("points", [256, 512, 1024, 4096])
def test_sinkhorn(timed, benchmark, side, points):
    (x, y, exact), (divergence, settings) = problem(points), SIDES[side]
    for setting in settings:
        work = partial(gradient, partial(divergence, epsilon=EPSILON, **setting), x, y)
        if (error := float((work() - exact).norm() / exact.norm())) <= 0.02:
            break
    benchmark.extra_info.update(setting, error=error)
    timed(work, rounds=2 if points > 1024 else 10)
