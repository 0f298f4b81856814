import torch
from torch import Tensor

from ..nn.network import Network, Output
from .term import Batch, Term, unperturbed


class Imitation(Term):
    """Half the mean squared difference between each member's logits and its teacher's.

    A shift of all of a seed's logits, or of one class's for all seeds, changes no ranking and is
    free. Near even odds, this is the Kullback–Leibler divergence of the two.
    """

    def __init__(self) -> None:
        super().__init__()
        #: 1 once the loop has found the teacher worth following.
        self.heeded = torch.nn.Buffer(torch.zeros(()))

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        apart = unperturbed(output.logits) - batch.taught
        apart = apart - apart.mean(2, keepdim=True)
        apart = apart - apart.mean(0)
        return self.heeded * (apart.square().mean(2) * batch.fitting).sum(1).mean() / 2
