"""Keep a forked child, such as a web server's worker, away from its parent's threads.

GNU OpenMP, which torch and Numba share, would wait in the child for threads that were not copied.
On one thread it waits for none. Polars cannot be told the same, so prediction avoids the operations
that use its threads, and what cannot avoid them is refused, where it would hang.
"""

import ctypes
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from .errors import InputError


class _Polars:
    started = False  #: whether its threads were running when this process last forked
    lost = False  #: whether they were running in a process that this one was forked from


def polars_works() -> bool:
    """False in a child that has lost Polars' threads. Any expression of two arguments uses them."""
    return not _Polars.lost


def check_polars_works(purpose: str) -> None:
    """Refuse `purpose`, which needs Polars' threads, in a child that has lost them."""
    if not polars_works():
        raise InputError(
            f"{purpose} needs Polars, which hangs in a process that was forked after Polars was "
            "used. Start workers with spawn or forkserver, or read no table before the fork."
        )


def prepare_forks() -> None:
    """Have every forked child start on one thread."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_look_for_polars, after_in_child=_leave_threads)


def _look_for_polars() -> None:
    if "polars" in sys.modules and not _Polars.started:
        for thread in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # the thread has ended
                _Polars.started |= bool(re.match(r"polars-\d", thread.read_text()))


def _leave_threads() -> None:
    _Polars.lost = _Polars.started
    numba_pool = sys.modules.get("numba.np.ufunc.omppool")
    if numba_pool and sys.modules["numba.np.ufunc.parallel"]._is_initialized:
        # Numba kills a child of the process that launched its pool. Launching it again only
        # makes this process the owner.
        ctypes.CFUNCTYPE(None, ctypes.c_int)(numba_pool.launch_threads)(1)
        sys.modules["numba"].set_num_threads(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
