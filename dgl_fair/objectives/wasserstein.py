"""The exact Wasserstein cost through POT: Eq. 7 of Deep Fair GNN, without the relaxation."""

from collections.abc import Sequence

import torch
from torch import Tensor


def wasserstein(x: Tensor, y: Tensor) -> Tensor:
    """The least mean squared distance that moves `x` onto `y`, with the envelope gradient."""
    import ot

    cost = x.square().sum(1)[:, None] + y.square().sum(1) - 2 * x @ y.T
    plan = ot.emd([], [], cost.detach().cpu().double().numpy(), numItermax=10**8)
    return (torch.from_numpy(plan).to(cost) * cost).sum()


def wasserstein_gap(
    points: Tensor, bounds: Sequence[int], pairs: Sequence[tuple[int, int]]
) -> Tensor:
    costs = [wasserstein(*(points[bounds[g] : bounds[g + 1]] for g in pair)) for pair in pairs]
    return torch.stack(costs).mean()
