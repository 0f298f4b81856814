"""Keep NumPy's and SciPy's threads off the cores that training needs.

Their OpenBLAS has a pool of its own, which spins for a while after even the smallest call. The
steps that follow then wait for a core, which cost a small fit a quarter of its time.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


class _Limit:
    """It is the whole process's, so among threads the first sets it and the last lifts it."""

    lock, users, held = threading.Lock(), 0, ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A BLAS that runs on OpenMP's threads, as torch's does, is left alone."""
    with _Limit.lock:
        if not _Limit.users:
            _Limit.held.enter_context(_own_pools().limit(limits=1))
        _Limit.users += 1
    try:
        yield
    finally:
        with _Limit.lock:
            _Limit.users -= 1
            if not _Limit.users:
                _Limit.held.close()


@cache
def _own_pools() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")
