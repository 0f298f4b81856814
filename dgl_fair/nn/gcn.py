from typing import Any

from ..kernels.gather import Gather
from ..kernels.sample import take
from ..sampling.block import Block
from .layer import Table
from .linear import LinearLayer


class GCNConv(LinearLayer):
    """Graph convolution (Kipf and Welling, 2017). It adds the self-loops itself:

        h'(v) = act(sum of h(u) ÷ √((d(u) + 1)(d(v) + 1)) over v and its neighbours u · W + b)

    d is the in-degree in the whole graph, and a sampled sum is scaled by d(v) ÷ sample size.

    Call it as `conv(block, h)`, from `(num_src, in_feats)` to `(num_dst, out_feats)`.

    Args:
        in_feats: The width of the input features.
        out_feats: The width of the output.
        lipschitz: Unless `none`, W is divided by its spectral norm.
        relu: Whether to apply a ReLU, which is free here.
        generator: Draws the initial weights. By default torch's global generator does.
    """

    def mix(self, block: Block, table: Table) -> Gather:
        return table.gather(block, **symmetric_weights(block, power=0.5))


def symmetric_weights(block: Block, power: float) -> dict[str, Any]:
    """The gather's weights for ((d(u) + 1)(d(v) + 1)) ^ -power."""
    degrees = block.dst_degrees
    own = (degrees + 1).pow_(-power)
    return {
        "self_weight": own * own,
        "neighbor_weight": own * degrees,
        "edge_weight": take(block.degrees, block.indices).add_(1).pow_(-power),
    }
