from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from ..kernels.convolve import convolve
from ..kernels.gather import Gather
from ..sampling.block import Block
from .layer import Layer, Table
from .weight import Weight


class SAGEConv(Layer):
    """GraphSAGE with a mean (Hamilton et al., 2017), normalised as in Eq. 5 of NIFTY:

        h'(v) = act(h(v) · W_self ÷ σ(W_self) + mean of h(u) over neighbours u · W_neighbor + b)

    Call it as `conv(block, h)`, from `(num_src, in_feats)` to `(num_dst, out_feats)`.

    Args:
        in_feats: The width of the input features.
        out_feats: The width of the output.
        lipschitz: Which weights are divided by their spectral norm: `self`, `all` or `none`.
        relu: Whether to apply a ReLU, which is free here.
        relative: Columns that count only by how a node differs from its neighbours' mean.
        generator: Draws the initial weights. By default torch's global generator does.
    """

    is_relative: Tensor | None  #: `(in_feats, 1)`

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        *,
        lipschitz: str = "self",
        relu: bool = False,
        relative: Sequence[int] = (),
        generator: Generator | None = None,
    ) -> None:
        super().__init__(out_feats, lipschitz, relu)
        self.self_weight = Weight(
            in_feats, out_feats, normalized=lipschitz != "none", generator=generator
        )
        self.neighbor_weight = Weight(
            in_feats, out_feats, normalized=lipschitz == "all", generator=generator
        )
        marked = torch.tensor([[column in relative] for column in range(in_feats)])
        self.register_buffer("is_relative", marked if relative else None, persistent=False)

    def matrices(self) -> tuple[Tensor, Tensor]:
        """W_self and W_neighbor, as the layer applies them."""
        own, neighbor = self.self_weight(), self.neighbor_weight()
        if self.is_relative is None:
            return own, neighbor
        return own, torch.where(self.is_relative, -own, neighbor)

    def mix(self, block: Block, table: Table) -> Gather:
        return table.gather(block, concat=True)

    def propagate(self, block: Block, table: Table) -> Tensor:
        weight = torch.cat(self.matrices())
        return convolve(table.values, self.mix(block, table), weight, self.bias, relu=self.relu)
