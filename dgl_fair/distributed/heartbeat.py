"""How ranks tell one that is busy, perhaps for an hour, from one that is frozen or cut off."""

from contextlib import suppress
from threading import Event, Thread
from typing import Any

import torch
import torch.distributed as dist

from .deadlines import deadline

_SECONDS_APART = 0.5


class Heartbeat:
    """A thread that meets the other ranks' threads again and again, until any of them stops."""

    def __init__(self) -> None:
        self._group: Any = dist.new_group(backend="gloo")
        self._stopping = Event()
        self._thread = Thread(target=self._beat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """End the heartbeat on every rank."""
        self._stopping.set()
        self._thread.join()

    def _beat(self) -> None:
        stopping = torch.zeros(())
        # A closed connection fails the main thread's next message too, which then reports it.
        with suppress(RuntimeError):
            while not stopping:
                stopping.fill_(self._stopping.wait(_SECONDS_APART))
                with deadline("another rank"):
                    dist.all_reduce(stopping, group=self._group)
