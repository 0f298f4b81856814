"""Clocks and the memory gauge."""

import ctypes
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

STAGES = ("sample", "gather", "forward", "penalty", "backward", "optimiser")


def now() -> float:
    """The time, once the GPU has done what it was given."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The median time of `work`, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = now()
        work()
        times.append(now() - start)
    return statistics.median(times[1:])


class Stages:
    """`with stages("forward"): ...` adds to that stage's seconds.

    It does not wait for a GPU, whose stages are therefore the host's time to launch them.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = Counter()  # type: ignore[assignment]

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - start


def memory_gauge() -> Callable[[], int | None]:
    """Gives a function for the most bytes by which resident memory has grown. Linux only."""

    def read(field: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])

    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or freed pages would be used again unseen
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    except OSError:
        return lambda: None
    before = read("VmRSS")
    return lambda: read("VmHWM") - before
