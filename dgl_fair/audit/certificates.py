"""Bounds on how far a prediction can move, which hold when the neighbours' inputs move too.

Suppose that every node's input moves by at most r in Euclidean length. If each node u's state then
moves by at most r·m(u), a layer's output for v moves by at most r times

    σ(W_self) · m(v) + σ(W_neighbor) · mean of m(u)          for SAGE,
    σ(W₂) · σ(W₁) · (m(v) + neighbor_scale · sum of m(u))    for GIN,
    σ(W) · the layer's own weighted sum of m                 for GCN, Eq. 3 and the MLP,

because ReLU stretches nothing. Theorem 1 of NIFTY leaves out the neighbours' terms.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..choices import BACKBONES
from ..kernels.convolve import convolve
from ..kernels.gather import Gather
from ..model.model import Model
from ..nn.gin import GINConv
from ..nn.layer import Layer, Table
from ..nn.sage import SAGEConv
from ..nn.weight import spectral_norm
from ..sampling.block import Block
from .metrics import Array

CERTIFIABLE = tuple(name for name, backbone in BACKBONES.items() if backbone.certifiable)
_ROUNDING = 1.001  # room for float32 sums


class Certificate(NamedTuple):
    """One entry a target node. Distances are in the network's scaled inputs, not in raw units."""

    score_bound: Array  #: a score moves by at most this times the distance
    radius: Array  #: no shorter move changes the prediction
    flip_certified: Array | None  #: nor does any change of anyone's group, if that is an input

    def summary(self) -> dict[str, Any]:
        """Over all nodes. The bounds are rounded outwards, so that neither is one node's value."""
        return {
            "score_bound": _rounded(self.score_bound.max(), math.ceil),
            "median_radius": _rounded(min(np.median(self.radius), 1e9), math.floor),
            "flip_certified": None if self.flip_certified is None else self.flip_certified.mean(),
        }


def _rounded(value: float, direction: Callable[[float], int]) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1) if value > 0 else 1.0
    return direction(value / unit) * unit


@torch.no_grad()
def certify(model: Model, blocks: list[Block], logits: Tensor) -> Certificate:
    """For the last block's destinations, given their logits."""
    weight = model.decision.weight.double()
    shifted, chosen = logits.double() + model.decision.offset, model.decision.choose(logits)
    margins = shifted.gather(1, chosen[:, None]) - shifted
    apart = torch.cdist(weight.T, weight.T)  # how fast the embedding moves one logit past another
    room = (margins / apart[chosen]).scatter(1, chosen[:, None], torch.inf).nan_to_num(0, torch.inf)
    stretch = _stretch(model, blocks, slice(None))
    flips = None
    if width := model.encoding.sensitive_width:
        longest = min(width, 2) ** 0.5  # one indicator changes, or two
        flips = (room.amin(1) > longest * _stretch(model, blocks, slice(-width, None))).numpy()
    # A probability's slope in a difference of logits is at most a quarter.
    return Certificate((stretch * apart.max() / 4).numpy(), (room.amin(1) / stretch).numpy(), flips)


def _stretch(model: Model, blocks: list[Block], inputs: slice) -> Tensor:
    """m for each target's embedding, when only these columns of the input move."""
    moved = torch.ones(1, len(blocks[0].degrees), 1)
    for layer, block in zip(model.network.layers, blocks, strict=True):
        gather, norms = _layer_bound(layer, block, Table(moved), inputs)
        moved = convolve(moved, gather, torch.tensor(norms)[:, None], torch.zeros(1), relu=False)
        inputs = slice(None)
    return moved.flatten().double() * _ROUNDING


def _layer_bound(
    layer: Layer, block: Block, table: Table, inputs: slice
) -> tuple[Gather, list[float]]:
    def norm(matrix: Tensor, rows: slice = inputs) -> float:
        return float(spectral_norm(matrix[rows]))

    own: Any = layer
    if isinstance(layer, SAGEConv):
        norms = [norm(matrix) for matrix in layer.matrices()]
    elif isinstance(layer, GINConv):
        norms = [norm(own.inner_weight()) * norm(own.weight(), slice(None))]
    else:
        norms = [norm(own.weight())]
    return own.mix(block, table), norms
