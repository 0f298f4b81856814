"""Put activations on one scale, so that shrinking them changes no distance."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import reference
from .backend import loops

#: A column's variance is padded by this share of the mean variance, so a dead unit stays zero.
FLOOR = 1e-3


def standardize(points: Tensor) -> Tensor:
    """Centre each of `(sets, count, width)`, giving its columns equal variances that sum to 1."""
    if loops("standardize", points) is None:
        return reference.standardize(points, FLOOR)
    return _Standardize.apply(points)


class _Standardize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor) -> Tensor:
        ctx.loops = loops("standardize", points)
        out, variance = ctx.loops.standardize(points, FLOOR)
        ctx.save_for_backward(out, variance)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return ctx.loops.standardize_backward(grad, *ctx.saved_tensors, FLOOR)
