from torch import Tensor

from ..nn.network import Network, Output
from .term import Batch, Term, unperturbed


class Sparsity(Term):
    """The L1 norm of the embedding's units' sizes over their L2 norm: 1 if all are equally used.

    Redundant units differ from each other by too little for a group penalty to see, but a probe
    can subtract them and read the inputs from what is left. This switches such units off, and like
    the penalties it gains nothing from shrinking.
    """

    selects = True

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        squares = unperturbed(output.embedding).square().mean(0) + 1e-12
        return squares.sqrt().mean() * squares.mean().rsqrt()
