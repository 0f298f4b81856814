"""Bounds on how far a prediction can move, which hold when the neighbours' inputs move too.

Suppose that every node's input moves by at most r in Euclidean length. If each node u's state then
moves by at most r·m(u), a layer's output for v moves by at most r times

    σ(W_self) · m(v) + σ(W_neighbor) · mean of m(u)          for SAGE,
    σ(W₂) · σ(W₁) · (m(v) + neighbor_scale · sum of m(u))    for GIN,
    σ(W) · the layer's own weighted sum of m                 for GCN, Eq. 3 and the MLP,

because ReLU stretches nothing. Theorem 1 of NIFTY leaves out the neighbours' terms.

Nor does it stretch a length in which each unit has a positive scale of its own. Any scales thus
give a sound bound, and those that discount idle units give a tighter one.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from ..choices import BACKBONES
from ..kernels.convolve import convolve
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
    scales = _unit_scales(model)
    weight = model.decision.weight.double() / scales[-1][:, None]
    shifted, chosen = logits.double() + model.decision.offset, model.decision.choose(logits)
    margins = shifted.gather(1, chosen[:, None]) - shifted
    apart = torch.cdist(weight.T, weight.T)  # how fast the embedding moves one logit past another
    room = (margins / apart[chosen]).scatter(1, chosen[:, None], torch.inf).nan_to_num(0, torch.inf)
    stretch = _stretch(model, blocks, scales, slice(None))
    flips = None
    if width := model.encoding.sensitive_width:
        longest = min(width, 2) ** 0.5  # one indicator changes, or two
        by_flip = longest * _stretch(model, blocks, scales, slice(-width, None))
        flips = (room.amin(1) > by_flip).numpy()
    # A probability's slope in a difference of logits is at most a quarter.
    return Certificate((stretch * apart.max() / 4).numpy(), (room.amin(1) / stretch).numpy(), flips)


def _stretch(model: Model, blocks: list[Block], scales: list[Tensor], inputs: slice) -> Tensor:
    """m for each target's embedding, when only these columns of the input move."""
    moved, boundaries = torch.ones(1, len(blocks[0].degrees), 1), pairwise(scales)
    for layer, block in zip(model.network.layers, blocks, strict=True):
        norms = torch.ones(1)
        for matrices in _products(layer):
            before, after = next(boundaries)
            scaled = [(matrix * after / before[:, None])[inputs] for matrix in matrices]
            norms = norms * torch.stack([spectral_norm(matrix) for matrix in scaled]).float()
            inputs = slice(None)
        gather = cast(Any, layer).mix(block, Table(moved))
        moved = convolve(moved, gather, norms[:, None], torch.zeros(1), relu=False)
    return moved.flatten().double() * _ROUNDING


def _products(layer: Layer) -> list[list[Tensor]]:
    """A layer's products in order, on the host. SAGE's has a node's matrix and its neighbours'."""
    if isinstance(layer, SAGEConv):
        return [[matrix.cpu() for matrix in layer.matrices()]]
    if isinstance(layer, GINConv):
        return [[layer.inner_weight().cpu()], [layer.weight().cpu()]]
    return [[cast(Any, layer).weight().cpu()]]


def _unit_scales(model: Model) -> list[Tensor]:
    """For the inputs and after each product: what each unit's move counts for in a length.

    A unit counts for more the more it moves the head, and for less the more the inputs move it.
    """
    products = [each for layer in model.network.layers for each in _products(layer)]
    squares = [torch.stack(matrices).double().square().sum(0) for matrices in products]
    moved, heard = [squares[0].new_ones(len(squares[0]))], [model.decision.weight.double().var(1)]
    for forward, backward in zip(squares, reversed(squares), strict=True):
        moved.append(moved[-1] @ forward)
        heard.insert(0, backward @ heard[0])
    hidden = zip(heard[1:], moved[1:], strict=True)
    return [moved[0], *((_relative(out) / _relative(into)) ** 0.25 for out, into in hidden)]


def _relative(squares: Tensor) -> Tensor:
    """Each over the largest, and never zero."""
    return (squares / squares.max()).nan_to_num(1).clamp(min=1e-8)
