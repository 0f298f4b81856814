"""Layers that mix a node with its neighbours, and then apply one weight matrix."""

import torch
from torch import Generator, Tensor

from ..kernels.convolve import convolve
from ..kernels.gather import Gather
from ..sampling.block import Block
from .layer import Layer, Table
from .weight import Weight


class LinearLayer(Layer):
    """h'(v) = act(h(v) · W + b): the MLP's layer. A subclass's `mix` brings in the neighbours.

    Args:
        in_feats: The width of the input features.
        out_feats: The width of the output.
        lipschitz: Unless `none`, W is divided by its spectral norm.
        relu: Whether to apply a ReLU, which is free here.
        generator: Draws the initial weights. By default torch's global generator does.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        *,
        lipschitz: str = "self",
        relu: bool = False,
        generator: Generator | None = None,
    ) -> None:
        super().__init__(out_feats, lipschitz, relu)
        self.weight = Weight(
            in_feats, out_feats, normalized=lipschitz != "none", generator=generator
        )

    def mix(self, block: Block, table: Table) -> Gather:
        """How a node and its neighbours are weighted. The weights may be learnt."""
        alone = Block(torch.zeros_like(block.indptr), block.indices[:0], block.dst, block.degrees)
        return table.gather(alone)

    def propagate(self, block: Block, table: Table) -> Tensor:
        gather = self.mix(block, table)
        return convolve(table.values, gather, self.weight(), self.bias, relu=self.relu)
