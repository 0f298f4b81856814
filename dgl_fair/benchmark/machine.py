"""What this machine is, and the least time in which it could take a step."""

import os
import platform
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

from .. import __version__
from ..kernels.convolve import update
from ..kernels.memory import empty
from ..objectives.penalty import group_pairs
from ..training.stepper import Stepper
from .timing import median_seconds

_PACKAGES = ("torch", "dgl", "numba", "triton", "numpy", "polars", "pot", "geomloss")


def stamp() -> dict[str, Any]:
    """The hardware and the versions that a measurement depends on."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "processor": named[1] if named else platform.machine(),
        "vectors": torch.backends.cpu.get_cpu_capability(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "python": platform.python_version(),
        "dgl-fair": __version__,
    } | {name: _version(name) for name in _PACKAGES}


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def floor(stepper: Stepper) -> dict[str, float]:
    """A step's matrix products at the best measured rate, plus its gather at streaming speed."""
    device = stepper.problem.device
    rows, weight = torch.ones(8192, 128, device=device), torch.ones(128, 128, device=device)
    products = (lambda: rows @ weight, lambda: update(rows, weight, weight[0], relu=False))
    rate = 2 * 8192 * 128 * 128 / min(median_seconds(product, 20) for product in products)
    stream = empty(1 << 26, device=device).fill_(1)
    bandwidth = stream.nbytes / median_seconds(stream.sum)
    operations, moved = _work(stepper)
    seconds = operations / rate + moved / bandwidth
    return {"gflops": rate / 1e9, "gigabytes_per_second": bandwidth / 1e9, "step_ms": 1e3 * seconds}


def _work(stepper: Stepper) -> tuple[float, float]:
    """Floating-point operations, and bytes of the feature table. Further views count as free."""
    options, (draw, bounds) = stepper.options, stepper.draw(0, 0)
    blocks, table = stepper.problem.feed(draw.nodes, draw.key)
    operations = 0.0
    for number, (layer, block) in enumerate(zip(stepper.network.layers, blocks, strict=True)):
        weights = sum(p.numel() for p in layer.parameters() if p.ndim == 2)
        operations += 2 * len(block.dst) * weights * (3 if number else 2)
    if options.has_penalty and options.penalty == "sinkhorn":
        sizes, pairs = torch.tensor(bounds).diff().tolist(), group_pairs(bounds, 0)
        entries = 3 * sum(sizes[a] * sizes[b] for a, b in pairs) + 1.5 * sum(n * n for n in sizes)
        layers = options.layers if options.penalty_layers == "all" else 1
        operations += 2 * options.hidden * entries * layers
    return operations, (int(blocks[0].indptr[-1]) + len(blocks[0].dst)) * table.values[0, 0].nbytes
