"""Arrays that start on a cache line, in memory or, when they are large, in a scratch file."""

import math
import mmap
import os
import tempfile
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

#: Bytes past which an array lives in the system's temporary folder, where it can be paged out.
LARGE = 1 << 30
_SMALL, _LINE = 1 << 22, 64


def whole_lines(width: int) -> int:
    """The next width at which float32 rows fill cache lines: such rows are gathered much faster."""
    return width + -width % (_LINE // 4)


def allocate(shape: tuple[int, ...], dtype: DTypeLike, *, spill: bool = False) -> NDArray[Any]:
    """An uninitialised array. With `spill`, all but small ones go to a file that has no name."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > (_SMALL if spill else LARGE):
        with tempfile.TemporaryFile() as file:
            if hasattr(os, "posix_fallocate"):  # a full disk is then an error, and not a crash
                os.posix_fallocate(file.fileno(), 0, size)
            return _on_huge_pages(np.memmap(file, dtype, "r+", shape=shape))
    buffer = np.empty(size + _LINE, np.uint8)  # NumPy asks for huge pages; torch does not
    start = -buffer.ctypes.data % _LINE
    return buffer[start : start + size].view(dtype).reshape(shape)


def _on_huge_pages(mapped: Any) -> NDArray[Any]:
    """Ask Linux to map a file in large pages, from which random rows are read much faster.

    A file that may not stay in memory is left alone, or each row would cost a large read.
    """
    with suppress(AttributeError, OSError):  # the system has no such pages
        if mapped.nbytes < os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4:
            mapped.base.madvise(mmap.MADV_HUGEPAGE)
    return mapped
