"""An end to waiting for another machine, which says nothing when it freezes or its link is cut.

Such a wait is inside gloo, NCCL or DGL, where no exception can reach it. All that is left is to end
the process, so only the command uses this. Files are replaced whole, so none is left half written.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from ..errors import InputError

_VARIABLE, _DEFAULT_SECONDS = "DGL_FAIR_TIMEOUT", "120"
_SLOWER_AT_START = 5  # machines start at different times, and then load their graphs


def lost_contact(whom: str, how: str) -> str:
    """The message for a run that cannot go on without `whom`."""
    return (
        f"Lost contact with {whom}: {how}. Check the other machines and the network. Then start "
        "the command again on every machine, with --resume."
    )


@contextmanager
def deadline(whom: str, *, starting: bool = False) -> Iterator[None]:
    """End the process with an error if the block, which waits for `whom`, takes too long."""
    seconds, done = timeout() * (_SLOWER_AT_START if starting else 1), Event()

    def watch() -> None:
        # Counted one by one, so that the time for which this process is suspended is left out.
        if not any(done.wait(1) for _ in range(seconds)):
            message = lost_contact(whom, f"no answer in {seconds} seconds (see {_VARIABLE})")
            print(f"Error: {message}", file=sys.stderr, flush=True)
            os._exit(1)

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def timeout() -> int:
    """The seconds of silence after which another machine counts as lost."""
    given = os.environ.get(_VARIABLE, _DEFAULT_SECONDS)
    if not given.isdecimal() or int(given) < 2:
        raise InputError(f"{_VARIABLE} must be a whole number of seconds from 2 up, not {given!r}.")
    return int(given)
