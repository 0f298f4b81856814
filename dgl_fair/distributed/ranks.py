"""The processes that train one model together, on torch.distributed."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


class ProcessGroup(NamedTuple):
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "ProcessGroup":
        """The default process group, where there is one."""
        joined = dist.is_available() and dist.is_initialized()
        return cls(dist.get_rank(), dist.get_world_size()) if joined else cls()

    @classmethod
    def join(cls, device: torch.device) -> "ProcessGroup":
        """Join the processes that torchrun started, if it did."""
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
            store, rank, size = next(dist.rendezvous("env://"))
            # torchrun's store outlives a restart, and still holds the dead workers' addresses.
            fresh = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
            backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
            dist.init_process_group(backend, store=fresh, rank=rank, world_size=size)
        return cls.current()

    def leave(self) -> None:
        if self.size > 1:
            dist.destroy_process_group()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each with its mean over the ranks, in one message."""
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(joined)
            parts = joined.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def gather(self, value: T) -> list[T]:
        """Every rank's value."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def write_once(self, write: Callable[[Path], None], read: Callable[[Path], T]) -> T:
        """Let each machine's first rank write files, which all its ranks then map."""
        local = int(os.environ.get("LOCAL_RANK", 0))
        with TemporaryDirectory() as own:
            if local == 0:
                write(Path(own))
            mapped = read(Path(self.gather(own)[self.rank - local]))
            self.gather(None)  # a mapping outlives its file, once it is made
        return mapped
