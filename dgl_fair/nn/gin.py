import torch
from torch import Generator, Tensor, nn

from ..kernels.convolve import convolve, update
from ..kernels.gather import Gather
from ..sampling.block import Block
from .layer import Layer, Table
from .weight import Weight


class GINConv(Layer):
    """The graph isomorphism layer (Xu et al., 2019), with a perceptron of two layers:

        m(v)  = h(v) + neighbor_scale · sum of h(u) over neighbours u
        h'(v) = act(relu(m(v) · W₁ + b₁) · W₂ + b₂)

    A sampled sum is scaled by degree ÷ sample size, where the block knows the degrees.

    Call it as `conv(block, h)`, from `(num_src, in_feats)` to `(num_dst, out_feats)`.

    Args:
        in_feats: The width of the input features.
        out_feats: The width of the output.
        lipschitz: Unless `none`, both weights are divided by their spectral norm.
        relu: Whether to apply a ReLU, which is free here.
        neighbor_scale: A constant, such as 1 ÷ the mean degree, that keeps sums in range.
        generator: Draws the initial weights. By default torch's global generator does.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        *,
        lipschitz: str = "self",
        relu: bool = False,
        neighbor_scale: float = 1.0,
        generator: Generator | None = None,
    ) -> None:
        super().__init__(out_feats, lipschitz, relu)
        normalized = lipschitz != "none"
        self.inner_weight = Weight(in_feats, out_feats, normalized=normalized, generator=generator)
        self.inner_bias = nn.Parameter(torch.zeros(out_feats))
        self.weight = Weight(out_feats, out_feats, normalized=normalized, generator=generator)
        self.neighbor_scale = neighbor_scale

    def input_weights(self) -> list[Weight]:
        return [self.inner_weight]

    def mix(self, block: Block, table: Table) -> Gather:
        return table.gather(block, neighbor_weight=block.dst_degrees * self.neighbor_scale)

    def inner(self, block: Block, table: Table) -> Tensor:
        """What the perceptron's first layer hands to its second."""
        gather = self.mix(block, table)
        return convolve(table.values, gather, self.inner_weight(), self.inner_bias, relu=True)

    def propagate(self, block: Block, table: Table) -> Tensor:
        return update(self.inner(block, table), self.weight(), self.bias, relu=self.relu)
