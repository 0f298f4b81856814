"""Which device to use, and what fits on it."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import InputError
from .kernels import cards


def choose_device(name: str) -> torch.device:
    """The device that `auto`, `cpu` or `cuda` stands for in this process.

    `auto` takes a card only if the kernels pass their check on it. Under torchrun, a machine's
    ranks take its cards in turn.
    """
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"device is cuda, but torch {torch.__version__} sees no GPU. Use --device cpu, or "
            "install a CUDA build of torch on a machine that has one."
        )
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if "LOCAL_RANK" in os.environ:
        card = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    else:
        card = torch.cuda.current_device()
    # The check comes before this process opens the card, since some admit only one at a time.
    if cards.fault(card) and name == "auto":
        cards.report_fault(card, "the CPU")
        return torch.device("cpu")
    torch.cuda.set_device(card)
    return torch.device("cuda", card)


def fits(size: int, device: torch.device) -> bool:
    """Whether so many more bytes leave half of the device's free memory for the work on them.

    Ranks that share a card decide at the same moment, so each counts on its own part alone.
    """
    if device.type == "cpu":
        return True
    ranks = math.ceil(int(os.environ.get("LOCAL_WORLD_SIZE", 1)) / torch.cuda.device_count())
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return 2 * size <= torch.cuda.mem_get_info(device)[0] / ranks + idle


@contextmanager
def memory_advice() -> Iterator[None]:
    """Turn a card's running out of memory into an error that says what to change."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Lower batch_size, fanout, layers or hidden, set precision "
            "to bfloat16, or use --device cpu."
        ) from error
