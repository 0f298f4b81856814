import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import elu

from ..kernels.convolve import convolve
from ..sampling.block import Block
from .gcn import symmetric_weights
from .layer import Layer, Table
from .weight import Weight


class GaussianConv(Layer):
    """RobustGCN's layer (Zhu et al., 2019): a state is means and then variances, side by side.

    A message counts for exp(-variance), and variances are aggregated with squared weights. The
    `first` layer makes both from plain features.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        *,
        lipschitz: str,
        first: bool,
        generator: Generator | None = None,
    ) -> None:
        super().__init__(out_feats, lipschitz, relu=False)
        normalized = lipschitz != "none"
        self.mean_weight = Weight(in_feats, out_feats, normalized=normalized, generator=generator)
        self.variance_weight = Weight(
            in_feats, out_feats, normalized=normalized, generator=generator
        )
        self.variance_bias = nn.Parameter(torch.zeros(out_feats))
        self.first = first

    def propagate(self, block: Block, table: Table) -> Tensor:
        means = variances = table
        if not self.first:
            mean, variance = table.values.chunk(2, dim=2)
            attention = torch.exp(-variance)
            means, variances = Table(mean * attention), Table(variance * attention.square())
        gather = means.gather(block, **symmetric_weights(block, power=0.5))
        mean = convolve(means.values, gather, self.mean_weight(), self.bias, relu=False)
        gather = variances.gather(block, **symmetric_weights(block, power=0.5 if self.first else 1))
        variance = convolve(
            variances.values, gather, self.variance_weight(), self.variance_bias, relu=True
        )
        return torch.cat([elu(mean), variance], dim=2)
