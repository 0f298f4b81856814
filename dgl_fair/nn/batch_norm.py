"""Batch normalisation, and the GIN and GraphSAGE layers that the NIFTY authors build with it."""

from typing import Any

import torch
from torch import Tensor, nn

from ..sampling.block import Block
from .gin import GINConv
from .layer import Table
from .sage import SAGEConv

_MOMENTUM, _EPSILON = 0.1, 1e-5  # as torch's


class BatchNorm(nn.Module):
    """Standardises each unit of `(views, rows, units)` states, then scales and shifts it.

    In training the mean and variance are those of the seeds in view 0. A perturbed view is thus
    shifted as it would be in prediction, and the rows that pad a GPU's block count for nothing.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.scale, self.shift = nn.Parameter(torch.ones(units)), nn.Parameter(torch.zeros(units))
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("variance", torch.ones(units))
        #: How many of the first rows are seeds. `None` means all.
        self.seeds: int | None = None

    def forward(self, states: Tensor) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training:
            seeds = states[0, : self.seeds]
            mean = seeds.mean(0)
            variance = (seeds - mean).square().mean(0)
            self.mean.lerp_(mean.detach(), _MOMENTUM)
            self.variance.lerp_(variance.detach(), _MOMENTUM)
        factor = self.scale * (variance + _EPSILON).rsqrt()
        return torch.addcmul(self.shift - mean * factor, states, factor)


class BatchNormGINConv(GINConv):
    """h'(v) = norm(relu((h(v) + sum of h(u) over neighbours u) · W₁ + b₁)) · W₂ + b₂"""

    def __init__(self, in_feats: int, out_feats: int, **options: Any) -> None:
        super().__init__(in_feats, out_feats, **options)
        self.norm = BatchNorm(out_feats)

    def inner(self, block: Block, table: Table) -> Tensor:
        return self.norm(super().inner(block, table))


class BatchNormSAGEConv(SAGEConv):
    """GraphSAGE's output at length 1 and then, unless the layer is the `last`, norm(relu(·))."""

    def __init__(self, in_feats: int, out_feats: int, *, last: bool, **options: Any) -> None:
        super().__init__(in_feats, out_feats, **options)
        self.norm = None if last else BatchNorm(out_feats)

    def propagate(self, block: Block, table: Table) -> Tensor:
        state = super().propagate(block, table)
        unit = state * (state.square().sum(2, keepdim=True) + _EPSILON**2).rsqrt()
        return unit if self.norm is None else self.norm(unit.relu())
