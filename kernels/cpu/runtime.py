"""How the loops are compiled, and how many threads run them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]

_OPTIONS: Any = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
#: A loop that only other loops call. It cannot allocate, and so counts no references, which would
#: cost an atomic operation for each array in each call.
inner = numba.njit(**_OPTIONS | {"no_cpython_wrapper": True, "_nrt": False})

_MOST_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_this_thread = threading.local()


def cached(loop: Any, **options: Any) -> Any:
    """`numba.njit`, with the machine code kept on disk unless no folder can be written to."""
    compiled = numba.njit(**options)(loop)
    with suppress(RuntimeError):  # a read-only install, for a user without a home folder
        compiled.enable_caching()
    return compiled


def serial(loop: Any) -> Any:
    """Compile a loop that Python calls."""
    return cached(loop, **_OPTIONS)


def parallel(loop: Any) -> Any:
    """The same for a loop with a `prange` over parts of the work, one part a thread."""
    return cached(loop, **_OPTIONS, parallel=True)


def inner_for(signature: Any) -> Callable[[Any], Any]:
    """An inner loop that is compiled once, on first use, whatever the layouts of its arrays."""

    def decorate(loop: Any) -> Any:
        compiled = inner(loop)
        template = compiled.get_call_template
        compiled.get_call_template = lambda *_: template(signature.args, {})
        return compiled

    return decorate


@inner
def rows_of(part: int, parts: int, count: int) -> tuple[Any, Any]:
    """Where one thread's equal, unbroken run of `count` rows starts and stops."""
    return np.int64(part) * count // parts, (np.int64(part) + 1) * count // parts


def threads() -> int:
    """Make Numba follow `torch.set_num_threads`, and return the count."""
    wanted = torch.get_num_threads()
    count = min(wanted, _MOST_THREADS)
    if getattr(_this_thread, "count", None) != count:
        numba.set_num_threads(count)
        # Starting Numba's pool resets the OpenMP thread count, which torch shares.
        torch.set_num_threads(wanted)
        _this_thread.count = count
    return count


def array(tensor: torch.Tensor | None, dtype: Any = np.float32, ndim: int = 1) -> Array:
    """A tensor's memory. `None` becomes an empty array, so that a loop compiles only once."""
    if tensor is None:
        return np.empty((0,) * ndim, dtype)
    if tensor.dtype is torch.bfloat16:  # NumPy has no such type, so `simd.load` takes the bits
        return tensor.view(torch.uint16).numpy()
    return np.ascontiguousarray(
        (tensor.detach() if tensor.requires_grad else tensor).numpy(), dtype
    )
