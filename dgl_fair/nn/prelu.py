from torch import Tensor, nn

from ..sampling.block import Block
from .gcn import GCNConv
from .layer import Table


class PReLUConv(GCNConv):
    """Deep Graph Infomax's encoder layer (Veličković et al., 2019): a GCN with a learnt slope."""

    def __init__(self, in_feats: int, out_feats: int, *, lipschitz: str) -> None:
        super().__init__(in_feats, out_feats, lipschitz=lipschitz)
        self.activation = nn.PReLU()

    def propagate(self, block: Block, table: Table) -> Tensor:
        return self.activation(super().propagate(block, table))
