"""A dense layer on a fixed table whose columns mostly hold one value each, as indicators do."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

_MOST_FILLED = 0.3  # past this fraction of other values, the dense product is as fast
_NARROWEST = 48  # a narrower table's product is not what takes the time
_ROUNDING = 1e-6  # a mean of equal values differs from them by less than this fraction
_SAMPLE = 256  # rows


class Compressed(NamedTuple):
    """A host matrix as its columns' `usual` values, plus a CSR matrix of what differs from them."""

    usual: NDArray[np.float32]
    indptr: NDArray[np.int64]
    columns: NDArray[np.int32]
    differences: NDArray[np.float32]

    @classmethod
    def of(cls, matrix: NDArray[np.float32]) -> "Compressed | None":
        """The matrix in this form, or `None` where that would not be faster."""
        differing = _loops().differing
        sample = np.ascontiguousarray(matrix[:: len(matrix) // _SAMPLE + 1])
        usual = np.median(sample, axis=0)
        filled = len(differing(sample, usual, _ROUNDING)[1]) / sample.size
        if matrix.shape[1] < _NARROWEST or filled > _MOST_FILLED:
            return None
        return cls(usual, *differing(matrix, usual, _ROUNDING))


def update_rows(
    table: Compressed, rows: Tensor, weight: Tensor, bias: Tensor, *, relu: bool
) -> Tensor:
    """`act(table[rows] @ weight + bias)`, as `(1, rows, hidden)`, for host tensors of float32."""
    return _UpdateRows.apply(table, rows, weight, bias, relu)


def _loops() -> Any:
    """There are none for a GPU, where the dense product is cheap."""
    from .cpu import compressed

    return compressed


class _UpdateRows(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Compressed, rows: Tensor, weight: Tensor, bias: Tensor, relu: bool
    ) -> Tensor:
        out, ctx.table = _loops().update_rows(table, rows, weight, bias, relu), table
        ctx.save_for_backward(rows, out if relu else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *_loops().backward(grad, ctx.table, *ctx.saved_tensors), None
