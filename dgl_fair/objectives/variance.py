from torch import Tensor

from ..nn.network import Network, Output
from .term import Batch, Term, unperturbed


class VariancePrior(Term):
    """RobustGCN's regulariser: KL(N(mean, variance) ‖ N(0, 1)) of the first layer's states."""

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        mean, variance = unperturbed(output.states[0]).chunk(2, dim=1)
        return 0.5 * (mean.square() + variance - (variance + 1e-8).log() - 1).sum(1).mean()
