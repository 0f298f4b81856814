"""Keep a forked child, such as a web server's worker, away from its parent's threads.

GNU OpenMP, which torch and Numba share, would wait in the child for threads that were not copied.
On one thread it waits for none.
"""

import ctypes
import os
import sys


def prepare_forks() -> None:
    """Have every forked child start on one thread."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_use_one_thread)


def _use_one_thread() -> None:
    numba_pool = sys.modules.get("numba.np.ufunc.omppool")
    if numba_pool and sys.modules["numba.np.ufunc.parallel"]._is_initialized:
        # Numba kills a child of the process that launched its pool. Launching it again only
        # makes this process the owner.
        ctypes.CFUNCTYPE(None, ctypes.c_int)(numba_pool.launch_threads)(1)
        sys.modules["numba"].set_num_threads(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
