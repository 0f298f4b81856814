"""The debiased Sinkhorn divergence, for Eq. 7 of Deep Fair GNN."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from ..kernels.sinkhorn import Solver, sinkhorn

_TO_CONVERGE = 200_000


def sinkhorn_divergence(
    x: Tensor, y: Tensor, *, epsilon: float, tolerance: float = 1e-4, iterations: int | None = None
) -> Tensor:
    """OT(x, y) - OT(x, x) ÷ 2 - OT(y, y) ÷ 2, for `(n, width)` and `(m, width)` points.

    OT is the least squared Euclidean cost plus `epsilon` · KL: the value of POT's
    `ot.solve_sample(x, y, reg=epsilon)`.

    Args:
        x: One cloud of points, each of equal mass.
        y: The other.
        epsilon: The blur, in the units of the squared distances.
        tolerance: Stop once no more than this fraction of the mass is misplaced.
        iterations: Stop after this many at the latest. By default, failing to converge is an error.

    Returns:
        A scalar, with gradients in `x` and `y`.
    """
    if x.ndim != 2 or x.shape[1:] != y.shape[1:] or not (x.numel() and y.numel()):
        raise ValueError(
            f"Expected two non-empty clouds of one width, not {[*x.shape]} and {[*y.shape]}."
        )
    if not epsilon > 0 or (iterations is not None and iterations < 1):
        raise ValueError(f"epsilon ({epsilon}) and iterations ({iterations}) must be positive.")
    solver = Solver(epsilon, tolerance, iterations or _TO_CONVERGE)
    bounds = [0, len(x), len(x) + len(y)]
    value, error = sinkhorn(torch.cat([x, y]), bounds, _debiased([(0, 1)]), solver)
    if iterations is None and error > max(tolerance, 1e-3):
        raise ValueError(f"Sinkhorn did not converge at epsilon={epsilon}. Raise epsilon.")
    return value


def sinkhorn_gap(
    points: Tensor, bounds: Sequence[int], pairs: Sequence[tuple[int, int]], epsilon: float
) -> Tensor:
    """The mean divergence of pairs of standardised clouds, whose mean cost is 2."""
    return sinkhorn(points, bounds, _debiased(pairs), Solver(2 * epsilon, 1e-4, 100))[0]


def _debiased(pairs: Sequence[tuple[int, int]]) -> dict[tuple[int, int], float]:
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for a, b in pairs:
        weights[a, b] += 1 / len(pairs)
        weights[a, a] -= 0.5 / len(pairs)
        weights[b, b] -= 0.5 / len(pairs)
    return weights
