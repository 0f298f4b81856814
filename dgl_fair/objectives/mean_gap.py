"""The gap between group means: Eq. 5 of Deep Fair GNN."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor


def mean_gap(points: Tensor, bounds: Sequence[int], pairs: Sequence[tuple[int, int]]) -> Tensor:
    """The mean over units and pairs of |difference of means|, in standard deviations."""
    clouds = points.split([stop - start for start, stop in pairwise(bounds)])
    gaps = torch.stack([clouds[a].mean(0) - clouds[b].mean(0) for a, b in pairs])
    return gaps.abs().mean() * points.shape[1] ** 0.5  # the variances sum to one
