"""Host buffers that are aligned to cache lines and reused from step to step.

The allocator hands large blocks back to the system, and faulting them in again costs more than
the arithmetic that fills them.
"""

import math
import weakref
from collections import defaultdict

import numpy as np
import torch
from numpy.typing import NDArray

from .pages import allocate

_SMALLEST, _LARGEST = 1 << 12, 1 << 26
_free: dict[int, list[NDArray[np.float32]]] = defaultdict(list)


def empty(*shape: int, device: torch.device | None = None) -> torch.Tensor:
    """An uninitialised float32 tensor, whose memory is reused once nothing refers to it."""
    if device is not None and device.type != "cpu":
        return torch.empty(shape, dtype=torch.float32, device=device)
    return torch.from_numpy(empty_array(*shape))


def empty_array(*shape: int) -> NDArray[np.float32]:
    """The same in host memory, as an array."""
    size = math.prod(shape)
    if size < _SMALLEST:
        return np.empty(shape, np.float32)
    if size > _LARGEST:
        return allocate(shape, np.float32)
    # Batches vary in size, so round up. Pages that are never touched cost nothing.
    capacity = 1 << size.bit_length()
    try:
        buffer = (_free[capacity] or _free[2 * capacity]).pop()
    except IndexError:
        buffer = allocate((1 << (size + size // 4).bit_length(),), np.float32)
    view = buffer[:size].reshape(shape)
    weakref.finalize(view, _free[len(buffer)].append, buffer)
    return np.asarray(view.data)  # a slice of `view` itself would not keep it alive


def release() -> None:
    """Give the idle buffers back to the system."""
    _free.clear()
