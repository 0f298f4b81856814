"""What the Triton kernels share.

Loops are `while` loops, since Triton's interpreter cannot take `range` of a run-time value. Nor can
it take a global constant on the left of a tile. Every row number becomes int64 before it is
multiplied, so that tables may pass 2³¹ elements.
"""

from typing import TYPE_CHECKING, Any

import torch
import triton
import triton.language as tl
from torch import Tensor

#: A pointer, a scalar or a tile inside a kernel. The compiler refuses names that are not Triton's.
if TYPE_CHECKING:
    Value = Any
else:
    Value = tl.tensor

#: Three passes on tensor cores keep float32's precision. AMD's compiler has no such mode.
_PRECISION = tl.constexpr("ieee" if torch.version.hip else "tf32x3")


def tile(size: int, most: int) -> int:
    """A power of two that covers `size`, from the 16 that `tl.dot` needs up to `most`."""
    return min(max(triton.next_power_of_2(size), 16), most)


def dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.detach().contiguous()


@triton.jit
def span(block: Value, size: tl.constexpr) -> Value:
    """The int64 numbers that one block covers."""
    return block * tl.full((), size, tl.int64) + tl.arange(0, size)


@triton.jit
def load_tile(base: Value, rows: Value, height: Value, columns: Value, width: Value) -> Value:
    """From a row-major matrix, with zeros outside it."""
    inside = (rows < height)[:, None] & (columns < width)[None, :]
    return tl.load(base + rows.to(tl.int64)[:, None] * width + columns[None, :], inside, 0.0)


@triton.jit
def store_tile(
    base: Value, rows: Value, height: Value, columns: Value, width: Value, values: Value
) -> None:
    inside = (rows < height)[:, None] & (columns < width)[None, :]
    tl.store(base + rows.to(tl.int64)[:, None] * width + columns[None, :], values, inside)


@triton.jit
def product(a: Value, b: Value) -> Value:
    """The matrix product, to float32's precision."""
    return tl.dot(a, b, input_precision=_PRECISION)
