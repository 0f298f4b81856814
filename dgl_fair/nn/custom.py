"""A network that the user wrote, behind the interface of ours.

`backbone(in_feats)` makes a torch module. Its `forward(blocks, x)` takes DGL blocks and their first
sources' inputs, and gives a list of each layer's states, in which the seeds' rows come first.
"""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Generator, Tensor, nn

from .._dgl_setup import import_dgl
from ..choices import backbone_name
from ..errors import InputError, ModelWarning
from ..kernels.reference import read
from ..sampling.block import Block
from ..sampling.dgl_blocks import as_dgl, seeds_first
from .layer import Table
from .network import Network, Shape
from .weight import Weight

Backbone = Callable[[int], nn.Module]
_HOST = torch.device("cpu")
_GLOBAL_GENERATOR = threading.RLock()
_HEAD_SCALE = 0.05  # the states may be of any size, and the first logits should be small


class CustomNetwork(Network):
    """Copies of the user's module side by side, one for each member, and our head.

    Args:
        backbone: Makes a copy.
        shape: As `measured` gives it.
        generator: As for `Network`. The user's module draws on torch's global one, which is set
            from it for each call and then put back.
    """

    inputs_read: Tensor  #: `(width,)`: 0 for an input that the module is not to see, else 1

    def __init__(self, backbone: Backbone, shape: Shape, generator: Generator | None) -> None:
        nn.Module.__init__(self)
        self.shape, self.generator, self.name = shape, generator, backbone_name(backbone)
        self.layers = nn.ModuleList()  # none that could be run on its own
        self.head = Weight(shape.hidden, shape.classes, normalized=False, generator=generator)
        self.head.matrix.data *= _HEAD_SCALE
        self.bias = nn.Parameter(torch.zeros(shape.classes))
        self.register_buffer("inputs_read", torch.ones(shape.width))
        with self._seeded():
            self.copies = nn.ModuleList(self._made(backbone) for _ in range(shape.copies))
            self.self_loops = bool(getattr(self.copies[0], "self_loops", False))
            self._try_out()
        _frozen_to_buffers(self.copies)
        self.train()

    def input_weights(self) -> list[Weight]:
        return []

    def statistics(self) -> list[Tensor]:
        return [buffer for buffer in self.copies.buffers() if buffer.dtype == torch.float32]

    def unit_mask(self, state: Tensor, of_embedding: Tensor) -> Tensor:
        of_copies = of_embedding.unflatten(1, (len(self.copies), -1))[:, :, 0]
        return of_copies.repeat_interleave(state.shape[-1] // len(self.copies), dim=1)

    def states(self, blocks: Sequence[Block], table: Table, seeds: int) -> list[Tensor]:
        blocks, rows = seeds_first([block.to(_HOST) for block in blocks], seeds)
        values = read(table.values, rows.to(table.values.device), table.gather(blocks[0]))
        views, given = [], list[Any]()
        with self._seeded(self.training):
            for view, x in enumerate(values.float() * self.inputs_read):
                if not given or blocks[0].keep is not None:
                    given = [
                        as_dgl(b, view, self_loops=self.self_loops).to(x.device) for b in blocks
                    ]
                # Each gets its own inputs and blocks, which a module may change in place.
                each = [
                    self._checked(module([b.local_var() for b in given], x.clone()), seeds)
                    for module in self.copies
                ]
                views.append([torch.cat(layer, dim=1) for layer in zip(*each, strict=True)])
        return [torch.stack(layer) for layer in zip(*views, strict=True)]

    def example(self, seeds: int) -> list[Tensor]:
        """The states of the first `seeds` of a path of three nodes, and of one without links."""
        indptr, indices = (
            torch.tensor([0, 1, 3, 4, 4]),
            torch.tensor([1, 0, 2, 1], dtype=torch.int32),
        )
        graph = Block.whole(indptr, indices)
        values = torch.arange(4.0 * self.shape.width).cos().view(1, 4, -1)
        return self.states([graph] * len(self.shape.fanouts), Table(values), seeds)

    def _made(self, backbone: Backbone) -> nn.Module:
        if not isinstance(module := backbone(self.shape.width), nn.Module):
            raise InputError(
                f"{self.name}(in_feats) must give a torch module, not {type(module).__name__}."
            )
        return module

    @torch.no_grad()
    def _try_out(self) -> None:
        """Run once, which also gives lazy layers their weights."""
        dgl, layers = import_dgl("A backbone of your own"), len(self.shape.fanouts)
        try:
            self.eval().example(4)
        except InputError:
            raise
        except Exception as error:
            # DGL's GATConv and GraphConv refuse a node without links, and ask for self-loops.
            if self.self_loops or not isinstance(error, dgl.DGLError):
                raise InputError(
                    f"{self.name}.forward(blocks, x) failed on {layers} blocks and "
                    f"{self.shape.width} inputs: {error!r}. If it takes another number of blocks, "
                    "give that as layers."
                ) from error
            self.self_loops = True
            self._try_out()

    def _checked(self, given: Any, seeds: int) -> list[Tensor]:
        """The seeds' rows of each state, with any attention heads side by side."""
        states = list(given) if isinstance(given, list | tuple) else [given]
        if not states or not all(
            isinstance(state, Tensor) and state.ndim > 1 and len(state) >= seeds for state in states
        ):
            raise InputError(
                f"{self.name}.forward must give a list of each layer's states: tensors with a row "
                "for each destination of that layer's block."
            )
        return [state[:seeds].flatten(1).float() for state in states]

    @contextmanager
    def _seeded(self, draws: bool = True) -> Iterator[None]:
        if not draws or self.generator is None:
            yield
            return
        seed, device = int(torch.randint(2**62, (), generator=self.generator)), self.bias.device
        on_gpu = device.type == "cuda"
        with _GLOBAL_GENERATOR, torch.random.fork_rng([device] * on_gpu):
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                torch.cuda.manual_seed(seed)
            yield


def _frozen_to_buffers(network: nn.Module) -> None:
    """The optimiser takes every parameter, and would decay those that are not to learn."""
    for module in network.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            if not parameter.requires_grad:
                delattr(module, name)
                module.register_buffer(name, parameter.data)


@torch.enable_grad()
def measured(backbone: Backbone, shape: Shape, copies: int) -> Shape:
    """The shape of so many `copies`, found by trying one. What looks amiss in it is a warning."""
    network = CustomNetwork(backbone, replace(shape, copies=1), Generator()).eval()
    states, alone = network.example(4), network.example(1)[-1]
    learnt = dict(network.copies[0].named_parameters())
    if not states[-1].requires_grad:
        raise InputError(f"The last state of {network.name} depends on no parameter that learns.")
    total = torch.stack([state.sum() for state in states]).sum()
    found = torch.autograd.grad(total, [*learnt.values()], allow_unused=True)
    if unused := [name for name, grad in zip(learnt, found, strict=True) if grad is None]:
        warnings.warn(
            f"With layers={len(shape.fanouts)}, {network.name} does not use {unused[0]}. If it has "
            "more layers than that, give their number as layers.",
            ModelWarning,
            stacklevel=2,
        )
    if not torch.allclose(alone, states[-1][:, :1], atol=1e-4):
        warnings.warn(
            f"In {network.name}, a node's state depends on which others are scored with it, so "
            "scores will vary with only= and in a scorer. DGL's GraphConv does that, by counting "
            "degrees within a block: dgl_fair.nn.GCNConv does not.",
            ModelWarning,
            stacklevel=2,
        )
    return replace(shape, hidden=copies * states[-1].shape[2], copies=copies)
