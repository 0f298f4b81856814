"""The debiased Sinkhorn divergence by POT and by GeomLoss, and how near each gradient is."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor

from ..objectives.sinkhorn import sinkhorn_gap
from .timing import median_seconds

Divergence = Callable[[Tensor, Tensor], Tensor]
_JUDGED = 512  # points of each cloud, on which gradients are compared
_CLOSE_ENOUGH = 0.005  # a peer's gradient need never be nearer than this to the converged one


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


def pot_kernel(x: Tensor, y: Tensor, *, epsilon: float, tolerance: float = 1e-4) -> Tensor:
    """A value with the same gradient, by POT's faster solver, which underflows at a small ε."""
    import ot

    def cost(a: Tensor, b: Tensor) -> Tensor:
        distances = ot.dist(a, b)
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            masses = (cloud.new_full([len(cloud)], 1 / len(cloud)) for cloud in (a, b))
            plan = ot.sinkhorn(*masses, distances, epsilon, stopThr=tolerance, numItermax=100)
        return (plan * distances).sum()

    return cost(x, y) - (cost(x, x) + cost(y, y)) / 2


def ours(x: Tensor, y: Tensor, *, epsilon: float) -> Tensor:
    """The divergence as training solves it, for standardised points."""
    return sinkhorn_gap(torch.cat([x, y]), [0, len(x), len(x) + len(y)], [(0, 1)], epsilon / 2)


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
    x, y = x[:_JUDGED], y[:_JUDGED]
    exact = gradient(partial(pot, epsilon=epsilon, tolerance=1e-7), x.double(), y.double())
    return {
        name: float((gradient(divergence, x, y) - exact).norm() / exact.norm())
        for name, divergence in divergences.items()
    }


def fastest_peer(x: Tensor, y: Tensor, epsilon: float) -> tuple[str, Divergence]:
    """The fastest solver and setting whose gradient here is within 0.5%, or as near as ours.

    If none is, the most accurate. GeomLoss takes part where it is installed.
    """
    peers: dict[str, Divergence] = {}
    for tolerance in (1e-2, 1e-3, 1e-4):
        for name, solver in {"ot.sinkhorn": pot_kernel, "ot.solve_sample": pot}.items():
            peers[f"{name} to {tolerance:g}"] = partial(
                solver, epsilon=epsilon, tolerance=tolerance
            )
    for scaling in (0.5, 0.8) if find_spec("geomloss") else ():
        peers[f"GeomLoss at {scaling}"] = partial(geomloss, epsilon=epsilon, scaling=scaling)
    errors = gradient_errors(peers | {"ours": partial(ours, epsilon=epsilon)}, x, y, epsilon)
    best = min(errors[name] for name in peers if errors[name] >= 0)
    needed = max(errors["ours"], best, _CLOSE_ENOUGH)
    accurate = [(name, peer) for name, peer in peers.items() if errors[name] <= needed]
    return min(accurate, key=lambda peer: median_seconds(partial(gradient, peer[1], x, y), 2))
