"""Entropic optimal transport between clouds of points, with the envelope gradient."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import reference
from .backend import loops
from .memory import empty


class Solver(NamedTuple):
    """When Sinkhorn's iterations stop."""

    epsilon: float
    tolerance: float  #: the share of mass that may still sit at the wrong point
    iterations: int


def sinkhorn(
    points: Tensor, bounds: Sequence[int], pairs: Mapping[tuple[int, int], float], solver: Solver
) -> tuple[Tensor, Tensor]:
    """The sum of weight · OT(cloud a, cloud b) over `pairs[a, b] = weight`.

    Cloud a is `points[bounds[a] : bounds[a + 1]]`, with uniform mass. OT is the least squared
    Euclidean cost plus ε · KL. The iterations run outside autograd, so their number does not
    change the memory.

    Returns:
        The sum, and the largest marginal error that any pair was left with.
    """
    # torch's profiler, when it records shapes, refuses an argument that has tuples as keys.
    return _Sinkhorn.apply(points, bounds, [*pairs.items()], solver)


class _Sinkhorn(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        points: Tensor,
        bounds: Sequence[int],
        weighted_pairs: list[tuple[tuple[int, int], float]],
        solver: Solver,
    ) -> tuple[Tensor, Tensor]:
        compiled, pairs = loops("sinkhorn", points), dict(weighted_pairs)
        grad = empty(*points.shape, device=points.device).to(points.dtype).zero_()
        value, error = (compiled or reference).sinkhorn(points, bounds, pairs, *solver, grad)
        ctx.save_for_backward(grad)
        ctx.mark_non_differentiable(error)
        return value, error

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.saved_tensors[0] * grad, None, None, None
