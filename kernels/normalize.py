"""Lipschitz normalisation: W ÷ σ(W), Eq. 5 of NIFTY."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import reference
from .backend import loops


def normalize(weight: Tensor, right: Tensor) -> Tensor:
    """Divide `(width, hidden)` weights by their spectral norm after one more power step.

    `right`, the `(hidden,)` estimate of the top singular vector, is advanced in place. The
    gradient passes through σ.
    """
    if loops("normalize", weight) is None:
        return reference.normalize(weight, right)
    return _Normalize.apply(weight, right)


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, right: Tensor) -> Tensor:
        ctx.loops = loops("normalize", weight)
        out, *vectors = ctx.loops.normalize(weight, right)
        ctx.save_for_backward(out, *vectors)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.loops.normalize_backward(grad, *ctx.saved_tensors), None
