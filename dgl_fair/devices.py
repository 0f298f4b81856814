"""Which device to use, and what fits on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import InputError


def choose_device(name: str) -> torch.device:
    """Under torchrun, each process of a machine takes its own GPU."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"device is cuda, but torch {torch.__version__} sees no GPU. Use --device cpu, or "
            "install a CUDA build of torch on a machine that has one."
        )
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if "LOCAL_RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device())


def fits(size: int, device: torch.device) -> bool:
    """Whether so many bytes leave half of the device's free memory for the work on them."""
    if device.type == "cpu":
        return True
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return 2 * size <= torch.cuda.mem_get_info(device)[0] + idle


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Lower batch_size, fanout, layers or hidden, set precision "
            "to bfloat16, or use --device cpu."
        ) from error
