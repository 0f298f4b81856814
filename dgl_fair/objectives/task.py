from torch import Tensor
from torch.nn.functional import cross_entropy

from ..nn.network import Network, Output
from .term import Batch, Term, unperturbed


class Task(Term):
    """Cross-entropy, weighted so that each class counts equally whatever the batch's make-up."""

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        logits = unperturbed(output.logits)
        return (
            cross_entropy(logits, batch.labels, ignore_index=-1, reduction="none") @ batch.weights
        )
