"""Which inner loops a tensor runs on."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import cards

#: The folder of loops for each kind of device.
_FOLDERS = {"cpu": "cpu", "cuda": "gpu"}


def loops(op: str, tensor: Tensor) -> Any:
    """The compiled loops of an op for this tensor, or `None` where the reference must do."""
    if tensor.dtype != torch.float32 or not has_loops(tensor.device):
        return None
    return index_loops(op, tensor)


def index_loops(op: str, tensor: Tensor) -> Any:
    """The loops of an op on indices. Where the tensor's device has none, the host's stand in."""
    device = tensor.device
    if device.type == "cpu":
        return _module(_FOLDERS["cpu"], op)
    if has_loops(device):
        return _Wrapped(_module(_FOLDERS["cuda"], op), partial(_on_card, device))
    return _Wrapped(_module("cpu", op), partial(_through_host, device))


def has_loops(device: torch.device) -> bool:
    """Whether this device has compiled loops. A card's must first pass their check."""
    if device.type != "cuda":
        return device.type in _FOLDERS
    card = torch.cuda.current_device() if device.index is None else device.index
    if cards.fault(card):
        cards.report_fault(card, "plain torch on the card")
        return False
    return True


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


class _Wrapped:
    """A module of loops, each of which is called as `call(loop, *arguments)`."""

    def __init__(self, module: ModuleType, call: Callable[..., Any]) -> None:
        self._module, self._call = module, call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._module, name))


def _on_card(device: torch.device, loop: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Triton launches on the current card, wherever the arguments are."""
    with torch.cuda.device(device):
        return loop(*arguments, **named)


def _through_host(device: torch.device, loop: Callable[..., Any], *arguments: Any) -> Any:
    results = loop(*(part.cpu() if isinstance(part, Tensor) else part for part in arguments))
    if isinstance(results, Tensor):
        return results.to(device)
    return tuple(part if part is None else part.to(device) for part in results)
