"""Which inner loops a tensor runs on."""

import importlib
from functools import cache
from types import ModuleType

import torch


def loops(op: str, tensor: torch.Tensor) -> ModuleType | None:
    """The compiled loops of an op for this tensor, or `None` where the reference must do."""
    if tensor.dtype != torch.float32 or tensor.device.type != "cpu":
        return None
    return _module("cpu", op)


@cache
def _module(folder: str, op: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{folder}.{op}")
