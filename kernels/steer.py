"""The budget's term: advance its multipliers by a batch's decisions, and push on soft ones."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import reference
from .backend import loops
from .steering import Seeds, Steering


def steer(logits: Tensor, seeds: Seeds, steering: Steering) -> Tensor:
    """The sum of each group's pressure times its soft rate, for `(seeds, members, classes)` logits.

    Each member has multipliers of its own: under shared ones, one member would give up its task
    to cancel the others' gaps. Its rates are those of the batch's held-out hard decisions, plus
    how far its own decisions' rates lie from the members' mean.

    First the multipliers follow each set's deviation d in those rates, by a proportional-integral
    rule. They relax while d is within the margin m:

        m        = max(what the budget allows - some standard errors, 0)
        gain     = min(base gain + growth · largest |integral|, most gain)
        integral = beyond(integral + gain · d, gain · (m + slack · |integral| ÷ nodes))
        recent   = memory · recent + (1 - memory) · d
        pressure = integral + beyond(recent, m)

    `beyond(x, m)` is the part of x outside ±m. The second part of the pressure damps the first.
    """
    if loops("steer", logits) is None:
        return reference.steer(logits, seeds, steering)
    return _Steer.apply(logits, seeds, steering)


class _Steer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, seeds: Seeds, steering: Steering) -> Tensor:
        compiled: Any = loops("steer", logits)
        value, grad = compiled.steer(logits, seeds, steering)
        ctx.save_for_backward(grad)
        return value

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0] * grad, None, None
