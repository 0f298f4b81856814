"""The processes that train one model together, on torch.distributed."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from .deadlines import deadline, lost_contact
from .heartbeat import Heartbeat


class ProcessGroup(NamedTuple):
    """This process's place among the ranks. By default it is alone."""

    rank: int = 0
    size: int = 1
    heartbeat: Heartbeat | None = None  #: only of a group that `join` made

    @classmethod
    def current(cls) -> "ProcessGroup":
        """The default process group, where there is one."""
        joined = dist.is_available() and dist.is_initialized()
        return cls(dist.get_rank(), dist.get_world_size()) if joined else cls()

    @classmethod
    def join(cls, device: torch.device) -> "ProcessGroup":
        """Join the processes that torchrun started, if it did, to train on `device`.

        From then until `leave`, this process ends with an error if another falls silent.
        """
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
            return cls.current()
        with deadline("another rank", starting=True), _clear_errors():
            store, rank, size = next(dist.rendezvous("env://"))
            # torchrun's store outlives a restart, and still holds the dead workers' addresses.
            fresh = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
            backend = _agree_on_backend(fresh, rank, size, device)
            dist.init_process_group(backend, store=fresh, rank=rank, world_size=size)
            joined = cls(rank, size, Heartbeat())
        atexit.register(joined.leave)  # after an error too, so that the others learn of it at once
        return joined

    def leave(self) -> None:
        """Close the connections to the other ranks."""
        if self.heartbeat is not None:
            self.heartbeat.stop()
        if self.size > 1 and dist.is_initialized():
            dist.destroy_process_group()

    @property
    def averages_on_host(self) -> bool:
        """Whether a card's tensors pass through the host to reach the other ranks."""
        return self.size > 1 and "cuda:nccl" not in dist.get_backend_config()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each with its mean over the ranks, in one message."""
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            if joined.is_cuda and self.averages_on_host:
                joined = joined.cpu()
            with _clear_errors():
                dist.all_reduce(joined)
            parts = joined.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with _clear_errors():
                dist.all_gather_object(values, value)
        return values

    def write_once[T](self, write: Callable[[Path], None], read: Callable[[Path], T]) -> T:
        """Let each machine's first rank write files, which all its ranks then map."""
        local = int(os.environ.get("LOCAL_RANK", 0))
        with TemporaryDirectory() as own:
            if local == 0:
                write(Path(own))
            mapped = read(Path(self.gather(own)[self.rank - local]))
            self.gather(None)  # a mapping outlives its file, once it is made
        return mapped


def _agree_on_backend(store: dist.Store, rank: int, size: int, device: torch.device) -> str:
    """NCCL only if every rank has a card to itself: it refuses ranks that share one."""
    has_nccl = device.type == "cuda" and dist.is_nccl_available()
    own = str(torch.cuda.get_device_properties(device).uuid) if has_nccl else ""
    store.set(f"card/{rank}", own)
    cards = {store.get(f"card/{other}") for other in range(size)}
    return "cpu:gloo,cuda:nccl" if len(cards - {b""}) == size else "gloo"


@contextmanager
def _clear_errors() -> Iterator[None]:
    """Say what a failed message means. torch raises a bare `RuntimeError` for it."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rpartition("] ")[2].partition(". ")[0]
        raise ConnectionError(lost_contact("another rank", cause.lstrip(": "))) from error
