"""Which inner loops a tensor runs on."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from types import ModuleType

import torch

#: The folder of loops for each kind of device.
_FOLDERS = {"cpu": "cpu"} | ({"cuda": "gpu"} if find_spec("triton") else {})


def loops(op: str, tensor: torch.Tensor) -> ModuleType | None:
    """The compiled loops of an op for this tensor, or `None` where the reference must do."""
    if tensor.dtype != torch.float32 or not has_loops(tensor.device):
        return None
    return index_loops(op, tensor)


def index_loops(op: str, tensor: torch.Tensor) -> ModuleType:
    """The loops of an op on indices, which has no reference to fall back on."""
    return _module(_FOLDERS[tensor.device.type], op)


def has_loops(device: torch.device) -> bool:
    """Whether there are compiled loops for this kind of device."""
    return device.type in _FOLDERS


@contextmanager
def host_loops(folder: str) -> Iterator[None]:
    """Run host tensors on another folder's loops: `gpu` ones need `TRITON_INTERPRET=1`."""
    before, _FOLDERS["cpu"] = _FOLDERS["cpu"], folder
    try:
        yield
    finally:
        _FOLDERS["cpu"] = before


@cache
def _module(folder: str, op: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{folder}.{op}")
