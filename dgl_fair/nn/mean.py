from typing import Any

from ..kernels.gather import Gather
from ..sampling.block import Block
from .layer import Table
from .linear import LinearLayer


class MeanConv(LinearLayer):
    """Eq. 3 of Deep Fair GNN: one mean over the node and its sample, and one weight matrix.

    A node counts for 1 ÷ (1 + min(degree, `fanout`)) however many neighbours the block holds, so
    that with all of them the mean is the expectation of the sampled one.
    """

    def __init__(self, in_feats: int, out_feats: int, *, fanout: int, **options: Any) -> None:
        super().__init__(in_feats, out_feats, **options)
        self.fanout = fanout

    def mix(self, block: Block, table: Table) -> Gather:
        drawn = block.dst_degrees.clamp(max=self.fanout) if self.fanout >= 0 else block.dst_degrees
        own = 1 / (drawn + 1)
        return table.gather(block, self_weight=own, neighbor_weight=1 - own)
