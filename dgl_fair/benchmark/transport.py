"""The debiased Sinkhorn divergence by POT and by GeomLoss, and how near each gradient is."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor

from .timing import median_seconds

Divergence = Callable[[Tensor, Tensor], Tensor]


def pot(x: Tensor, y: Tensor, *, epsilon: float, tolerance: float = 1e-4) -> Tensor:
    """The divergence between two clouds of points, by POT."""
    import ot

    def cost(a: Tensor, b: Tensor) -> Tensor:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # self-transport converges slowly, and says so
            limit = 10_000 if x.dtype == torch.float64 else 100
            return ot.solve_sample(
                a, b, reg=epsilon, grad="envelope", tol=tolerance, max_iter=limit
            ).value

    return cost(x, y) - (cost(x, x) + cost(y, y)) / 2


def geomloss(x: Tensor, y: Tensor, *, epsilon: float, scaling: float = 0.5) -> Tensor:
    """The same by GeomLoss."""
    from geomloss import SamplesLoss

    # Its cost is half the squared distance.
    loss = SamplesLoss("sinkhorn", blur=(epsilon / 2) ** 0.5, scaling=scaling, backend="tensorized")
    return 2 * loss(x, y)


def gradient(divergence: Divergence, x: Tensor, y: Tensor) -> Tensor:
    """The gradient for the rows of `x`, and below it for those of `y`."""
    x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
    return torch.cat(torch.autograd.grad(divergence(x, y), (x, y)))


def gradient_errors(
    divergences: dict[str, Divergence], x: Tensor, y: Tensor, epsilon: float
) -> dict[str, float]:
    """Each gradient's distance from POT's converged one in float64, as a fraction of its length."""
    exact = gradient(partial(pot, epsilon=epsilon, tolerance=1e-7), x.double(), y.double())
    return {
        name: float((gradient(divergence, x, y) - exact).norm() / exact.norm())
        for name, divergence in divergences.items()
    }


def fastest_peer(x: Tensor, y: Tensor, epsilon: float) -> tuple[str, Divergence]:
    """Whichever of POT and, where it is installed, GeomLoss is faster on these points."""
    peers: dict[str, Divergence] = {"POT": partial(pot, epsilon=epsilon)}
    if find_spec("geomloss"):
        peers["GeomLoss"] = partial(geomloss, epsilon=epsilon)
    return min(peers.items(), key=lambda peer: median_seconds(partial(gradient, peer[1], x, y), 2))
