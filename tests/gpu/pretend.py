"""Cards that are not there: host memory that is marked as theirs, under CUDA's rules.

An op may not mix devices, NumPy may not read a card, and a kernel takes only the current card's
memory. Kernels run in Triton's interpreter. Streams, CUDA graphs and timing are not imitated.
"""

import os
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from dgl_fair.kernels import cards
from tests.gpu.interpreter import interpreter

HOST = "cpu"
#: torch's C++ knows of no card, so what it makes from nothing may be meant for either side.
ANYWHERE = "anywhere"
FACTORIES = """arange as_tensor empty empty_like eye full full_like linspace ones ones_like rand
    randint randn randperm tensor zeros zeros_like""".split()  # noqa: SIM905
#: By their address, since an op is given another Python object for the same generator.
_CARDS_GENERATORS = {}
_to, _numpy, _deepcopy = Tensor.to, Tensor.numpy, Tensor.__deepcopy__


class DeviceMistake(AssertionError):
    """What CUDA would refuse. It is of no kind that the product catches."""


def place(tensor):
    """A card's number, `HOST` or `ANYWHERE`."""
    return getattr(tensor.untyped_storage(), "place", HOST)


def card_of(tensor):
    return found if isinstance(found := place(tensor), int) else None


def put(tensor, where):
    tensor.untyped_storage().place = where
    return tensor


def tensors(*values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _generator(device):
    generator = torch.Generator()
    if torch.device(device).type == "cuda":
        _CARDS_GENERATORS[generator._cdata] = generator
    return generator


def _check_generator(name, generator, where):
    if generator is not None and (generator._cdata in _CARDS_GENERATORS) == (where == HOST):
        raise DeviceMistake(f"{name} draws for {where} from another device's generator")


class Rules(TorchDispatchMode):
    """Refuses the ops that CUDA does, and places each result with its arguments."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, op._opname
        given = tensors(args, kwargs)
        if name in ("copy_", "_foreach_copy_"):
            for target, source in zip(tensors(args[0]), tensors(args[1]), strict=True):
                if place(target) == ANYWHERE:
                    put(target, place(source))
            return op(*args, **kwargs)
        on_cards = {card_of(tensor) for tensor in given} - {None}
        if on_cards:
            self._check(name, args, given, on_cards, kwargs.get("generator"))
        result = op(*args, **kwargs)
        if on_cards or all(place(tensor) == ANYWHERE for tensor in given):
            for tensor in tensors(result):
                put(tensor, min(on_cards, default=ANYWHERE))
        return result

    def _check(self, name, args, given, on_cards, generator):
        written = tensors(args[0]) if name.endswith("_") else []
        # A host's scalars may be read, and its indices may pick from a card.
        strays = [tensor for tensor in given if tensor.ndim] + written
        if name in ("index", "index_put", "index_put_", "_index_put_impl_"):
            strays = [tensor for tensor in tensors(args[0], args[2:]) if tensor.ndim]
        if len(on_cards) > 1 or any(place(tensor) == HOST for tensor in strays):
            found = [(list(tensor.shape), place(tensor)) for tensor in given]
            raise DeviceMistake(f"{name} mixes devices: {found}")
        _check_generator(name, generator, min(on_cards))


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, where):
        ctx.origin = place(tensor)
        return put(tensor.clone(), where)

    @staticmethod
    def backward(ctx, grad):
        return put(grad.clone(), ctx.origin), None


class Machine:
    """Some cards. Tests may set `free`, and read the names and cards of the `launches`."""

    def __init__(self, count):
        self.count, self.current, self.free, self.launches = count, 0, 1 << 36, []

    def resolve(self, device):
        device = torch.device(device)
        if device.type == "cpu":
            return HOST
        return self.current if device.index is None else device.index

    @contextmanager
    def selected(self, device):
        before, self.current = self.current, self.resolve(device)
        try:
            yield
        finally:
            self.current = before

    def install(self, patch):
        self._install_tensors(patch)
        patch.setattr("dgl_fair.nn.network.Generator", _generator)
        for name in FACTORIES:
            patch.setattr(torch, name, self._factory(getattr(torch, name)))
        for name, value in self._cuda().items():
            patch.setattr(torch.cuda, name, value)
        executor = interpreter.GridExecutor
        patch.setattr(executor, "__call__", self._launcher(executor.__call__))

    def _install_tensors(self, patch):
        def device(tensor):
            card = card_of(tensor)
            return torch.device("cpu") if card is None else torch.device("cuda", card)

        def numpy(tensor, *, force=False):
            if tensor.is_cuda and not force:
                raise DeviceMistake("NumPy cannot read a card")
            return _numpy(tensor.cpu(), force=force)

        def deepcopy(tensor, memo):
            where = place(tensor)
            with _disable_current_modes():  # as a host's tensor, or torch would look for the card
                copy = _deepcopy(put(tensor, HOST), memo)
            put(tensor, where)
            return put(copy, where)

        def new_tensor(tensor, data, **named):
            return torch.tensor(data, **{"dtype": tensor.dtype, "device": tensor.device} | named)

        methods = {
            "device": property(device),
            "is_cuda": property(lambda tensor: card_of(tensor) is not None),
            "is_cpu": property(lambda tensor: card_of(tensor) is None),
            "to": lambda tensor, *given, **named: self._to(tensor, *given, **named),
            "cpu": lambda tensor: tensor.to("cpu"),
            "numpy": numpy,
            "new_tensor": new_tensor,
            "__deepcopy__": deepcopy,
            "pin_memory": Tensor.clone,
            "record_stream": lambda *_: None,
        }
        for name, method in methods.items():
            patch.setattr(Tensor, name, method)

    def _to(self, tensor, *given, device=None, dtype=None, copy=False, non_blocking=False):
        for part in given:
            if isinstance(part, Tensor):
                device, dtype = part.device, part.dtype
            elif isinstance(part, torch.dtype):
                dtype = part
            elif isinstance(part, str | torch.device):
                device = part
        converted = _to(tensor, dtype or tensor.dtype, copy=copy)
        if device is None or self.resolve(device) == self.resolve(tensor.device):
            return converted
        return _Move.apply(converted, self.resolve(device))

    def _factory(self, make):
        def made(*arguments, device=None, **named):
            if arguments and isinstance(arguments[0], Tensor):
                result = make(*arguments, **named)  # which is placed like that tensor
                return result if device is None else result.to(device)
            where = self.resolve(device or "cpu")
            _check_generator(make.__name__, named.get("generator"), where)
            result = make(*arguments, **named)
            return put(result if where == HOST else result.clone(), where)

        return made

    def _cuda(self):
        return {
            "is_available": lambda: True,
            "device_count": lambda: self.count,
            "current_device": lambda: self.current,
            "set_device": lambda card: setattr(self, "current", card),
            "device": self.selected,
            "get_device_name": lambda card=None: "Pretend",
            "get_device_properties": lambda device: SimpleNamespace(uuid=self.resolve(device)),
            "mem_get_info": lambda _: (self.free, self.free),
            "memory_reserved": lambda _: 0,
            "memory_allocated": lambda _: 0,
            "current_stream": MagicMock(),
            "Stream": MagicMock(),
            "stream": lambda _: nullcontext(),
            "is_current_stream_capturing": lambda: False,
        }

    def _launcher(self, launch):
        def checked(executor, *arguments, **named):
            name = executor.fn.__name__
            found = {place(tensor) for tensor in tensors(arguments, named) if tensor.numel()}
            if found - {self.current, ANYWHERE}:
                raise DeviceMistake(f"{name} runs on card {self.current}, and is given {found}")
            self.launches.append((name, self.current))
            with _disable_current_modes():
                return launch(executor, *arguments, **named)

        return checked


@contextmanager
def pretend_cards(count=1, *, trusted=True):
    """A `Machine` with so many cards, whose kernels are `trusted` or have yet to be tried."""
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.skip("Pretended cards need Triton's interpreter, which a real card turns off.")
    machine = Machine(count)
    with pytest.MonkeyPatch.context() as patch, Rules():
        machine.install(patch)
        patch.setattr(cards, "faults", dict.fromkeys(range(count) if trusted else ()))
        cards._say_once.cache_clear()
        yield machine
