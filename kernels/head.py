"""The linear head of each member of a network, with its weighted cross-entropy."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import reference
from .backend import loops


def head(
    embedding: Tensor, weight: Tensor, bias: Tensor, gain: float, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Each member's logits, and the weighted sum of their cross-entropies.

    Unit j of `hidden` belongs to member `j · members // hidden`. A member's logits are `gain` times
    its own units' part of `embedding @ weight`, plus the bias.

    Args:
        embedding: `(views, seeds, hidden)`.
        weight: `(hidden, classes)`.
        bias: `(classes,)`.
        gain: A constant factor of the weight.
        labels: `(seeds,)` int64. A seed whose label is negative has no loss.
        weights: `(views, seeds, members)`: what each cross-entropy counts for.

    Returns:
        `(views, seeds, members, classes)` logits, and the scalar loss.
    """
    if loops("head", embedding) is None:
        return reference.head(embedding, weight, bias, gain, labels, weights)
    return _Head.apply(embedding, weight, bias, gain, labels, weights)


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        embedding: Tensor,
        weight: Tensor,
        bias: Tensor,
        gain: float,
        labels: Tensor,
        weights: Tensor,
    ) -> tuple[Tensor, Tensor]:
        ctx.loops, ctx.gain = loops("head", embedding), gain
        logits, loss, slopes = ctx.loops.head(embedding, weight, bias, gain, labels, weights)
        ctx.save_for_backward(embedding, weight, slopes)
        return logits, loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_logits: Tensor, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        embedding, weight, slopes = ctx.saved_tensors
        grad = torch.addcmul(grad_logits, slopes, grad_loss)
        return *ctx.loops.head_backward(grad, embedding, weight, ctx.gain), None, None, None
