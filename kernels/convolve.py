"""Gather, aggregate, multiply, add the bias and activate, in one pass over the table."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import reference
from .backend import loops
from .compressed import update_rows
from .gather import Gather
from .memory import empty

_TABLES = torch.float32, torch.bfloat16


def convolve(table: Tensor, gather: Gather, weight: Tensor, bias: Tensor, *, relu: bool) -> Tensor:
    """`update(aggregate(table, gather), weight, bias)`, without copying the rows that it reads.

    Args:
        table: `(views or 1, num_src, width)`. From bfloat16 too, sums are taken in float32.
        weight: `(width, hidden)`, or `(2 · width, hidden)` where the gather concatenates.
        bias: `(hidden,)`.

    Returns:
        `(views, num_dst, hidden)`.
    """
    _check_width(table.shape[2] * (1 + gather.concat), weight)
    if gather.compressed is not None:
        return update_rows(gather.compressed, gather.rows, weight, bias, relu=relu)
    # The loops give no gradient for the gather's own weights, scale, shift or noise.
    learnt = torch.is_grad_enabled() and any(
        isinstance(part, Tensor) and part.requires_grad for part in gather
    )
    if table.dtype == torch.bfloat16 and (
        learnt or table.requires_grad or not loops("convolve", weight)
    ):
        table = table.to(weight.dtype)
    if loops("convolve", weight) is None or learnt or table.dtype not in _TABLES:
        return reference.update(reference.aggregate(table, gather), weight, bias, relu)
    if table.requires_grad and gather.scale is not None:
        table = reference.read(table, torch.arange(table.shape[1], device=table.device), gather)
        gather = gather._replace(scale=None, shift=None, noise=None, salt=None)
    return _Convolve.apply(table, weight, bias, gather, relu, torch.is_grad_enabled())


def update(inputs: Tensor, weight: Tensor, bias: Tensor, *, relu: bool) -> Tensor:
    """`act(inputs @ weight + bias)`, from `(..., width)` to `(..., hidden)`."""
    _check_width(inputs.shape[-1], weight)
    if loops("convolve", inputs) is None:
        return reference.update(inputs, weight, bias, relu)
    return _Convolve.apply(inputs, weight, bias, None, relu, False)


def _check_width(width: int, weight: Tensor) -> None:
    if width != len(weight):
        raise ValueError(f"The weights take {len(weight)} columns, but the input gives {width}.")


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,
        weight: Tensor,
        bias: Tensor,
        gather: Gather | None,
        relu: bool,
        save: bool,
    ) -> Tensor:
        ctx.loops = loops("convolve", weight)
        ctx.gather, ctx.table_shape, ctx.layout = gather, table.shape, None
        # Views of one fixed table differ in few places, and the loops can make use of that.
        several = gather is not None and gather.views(table) > len(table)
        shared = several and save and not ctx.needs_input_grad[0]
        weight = weight.contiguous()
        if gather is None:
            inputs = table.contiguous()
            out = empty(*table.shape[:-1], len(bias), device=table.device)
            ctx.loops.update(inputs.flatten(0, -2), weight, bias, relu, out.flatten(0, -2))
        else:
            views, count = gather.views(table), len(gather.rows)
            inputs = empty(views, count if save else 0, len(weight), device=table.device)
            out = empty(views, count, len(bias), device=table.device)
            ctx.layout = ctx.loops.convolve(table, gather, weight, bias, relu, inputs, out, shared)
        # The output is kept only for a ReLU's sake, so that a caller may change it in place.
        ctx.save_for_backward(inputs, weight, out if relu else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, activated = ctx.saved_tensors
        wanted = ctx.needs_input_grad[0]
        grad_inputs = empty(*inputs.shape, device=grad.device) if wanted else None
        grad_weight, grad_bias = ctx.loops.update_backward(
            grad.contiguous().flatten(0, -2),
            inputs.flatten(0, -2),
            weight,
            None if activated is None else activated.flatten(0, -2),
            None if grad_inputs is None else grad_inputs.flatten(0, -2),
            ctx.layout,
        )
        grad_table = grad_inputs
        if wanted and ctx.gather is not None:
            grad_table = empty(*ctx.table_shape, device=grad.device)
            ctx.loops.aggregate_backward(grad_inputs, ctx.gather, grad_table)
        return grad_table, grad_weight, grad_bias, None, None, None
