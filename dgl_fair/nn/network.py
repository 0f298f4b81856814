"""A stack of layers and a linear head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Generator, Tensor, nn

from ..sampling.block import Block
from .layer import Layer, Table
from .weight import Weight


@dataclass(frozen=True)
class Shape:
    """All that building a network needs."""

    width: int
    hidden: int
    classes: int
    fanouts: Sequence[int]  #: one a layer
    lipschitz: str
    dropout: float
    mean_degree: float  #: of the training graph
    #: The inputs that SAGE reads only as a node's own less its neighbours' mean.
    relative_inputs: Sequence[int] = ()
    #: Of a backbone of the user's own, which divide the `hidden` units among them.
    copies: int = 1


class Output(NamedTuple):
    """What a network makes of the seeds. Every tensor is `(views, seeds, ...)`."""

    states: list[Tensor]  #: what each layer hands to the next
    representations: list[Tensor]  #: `hidden` wide: the part of each state that describes the node
    embedding: Tensor
    logits: Tensor


class MakeLayer(Protocol):
    def __call__(self, shape: Shape, index: int, in_feats: int, **options: Any) -> Layer:
        """Layer number `index`. The options are `lipschitz` and `generator`."""


def head_logits(embedding: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`embedding @ weight + bias`, three times as fast with each class's weights adjacent."""
    return nn.functional.linear(embedding, weight.T.contiguous(), bias)


class Network(nn.Module):
    """Layers and a head, from sampled blocks to logits.

    Args:
        shape: The sizes.
        make_layer: Makes each layer.
        generator: A host generator, for the initial weights and for the draws of training, such as
            dropout. By default torch's global generator is used.
    """

    def __init__(self, shape: Shape, make_layer: MakeLayer, generator: Generator | None) -> None:
        super().__init__()
        self.shape, self.generator = shape, generator
        widths = [shape.width] + [shape.hidden] * (len(shape.fanouts) - 1)
        self.layers: Any = nn.ModuleList(
            make_layer(shape, index, width, lipschitz=shape.lipschitz, generator=generator)
            for index, width in enumerate(widths)
        )
        self.head = Weight(
            shape.hidden, shape.classes, normalized=shape.lipschitz == "all", generator=generator
        )
        self.bias = nn.Parameter(torch.zeros(shape.classes))

    def input_weights(self) -> list[Weight]:
        """The weights that have a row for each input."""
        return self.layers[0].input_weights()

    def statistics(self) -> list[Tensor]:
        """The buffers that training changes and prediction reads, as batch normalisation's."""
        return []

    def weights(self) -> list[Tensor]:
        """All that prediction depends on: the parameters, and then the `statistics`."""
        return [*self.parameters(), *self.statistics()]

    def unit_mask(self, state: Tensor, of_embedding: Tensor) -> Tensor:
        """From a `(seeds, hidden)` mask of whole members' units, the one for a layer's state."""
        copies = state.shape[-1] // self.shape.hidden  # a state may also hold variances
        return of_embedding.repeat(1, copies) if copies > 1 else of_embedding

    def represent(self, state: Tensor) -> Tensor:
        """The part of a layer's state that describes the node."""
        return state

    def embed(self, states: list[Tensor]) -> Tensor:
        """What the head reads, from every layer's states of the seeds."""
        return self.represent(states[-1])

    def forward(self, blocks: Sequence[Block], table: Table, seeds: int) -> Output:
        """Run sampled blocks, in each of which the first `seeds` destinations are the seeds."""
        return self.read_out(self.states(blocks, table, seeds))

    def states(self, blocks: Sequence[Block], table: Table, seeds: int) -> list[Tensor]:
        """Each layer's states of the seeds: `forward` without the head."""
        states = []
        for layer, block in zip(self.layers, blocks[:-1], strict=False):
            state, own = _WithFirstRows.apply(layer.propagate(block, table), seeds)
            table = Table(self._dropout(state))
            states.append(own)
        last = self.layers[-1].propagate(blocks[-1], table)
        return [*states, last if last.shape[1] == seeds else last[:, :seeds]]

    def read_out(self, states: list[Tensor]) -> Output:
        """Apply the head to the seeds' states."""
        embedding = self.embed(states)
        logits = head_logits(self.drop(embedding), self.head(), self.bias)
        return Output(states, [self.represent(state) for state in states], embedding, logits)

    def drop(self, embedding: Tensor) -> Tensor:
        """The embedding as the head gets it: with dropout, in training."""
        return self._dropout(embedding)

    def _dropout(self, state: Tensor) -> Tensor:
        if not (self.training and self.shape.dropout):
            return state
        kept = 1 - self.shape.dropout
        mask = torch.empty_like(state).bernoulli_(kept, generator=self.generator_on(state.device))
        return state * mask.div_(kept)

    def generator_on(self, device: torch.device) -> Generator | None:
        """The generator for one draw on `device`. Off the host, it is seeded from the host's."""
        if self.generator is None or device.type == "cpu":
            return self.generator
        return Generator(device).manual_seed(
            int(torch.randint(2**62, (), generator=self.generator))
        )


class _WithFirstRows(torch.autograd.Function):
    """A state and its first rows. A plain slice would cost a second full-size gradient."""

    @staticmethod
    def forward(ctx: Any, state: Tensor, count: int) -> tuple[Tensor, Tensor]:
        return state.view_as(state), state[:, :count].clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_first: Tensor) -> tuple[Tensor, None]:
        grad[:, : grad_first.shape[1]] += grad_first  # the next layer made `grad` for us alone
        return grad, None
