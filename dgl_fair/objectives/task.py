from torch import Tensor
from torch.nn.functional import cross_entropy

from ..nn.network import Network, Output
from .term import Batch, Term


class Task(Term):
    """Cross-entropy, weighted so that each class counts equally whatever the batch's make-up.

    It is the mean over the views, which gives a node the same label whichever group it is shown in.
    """

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        views, seeds, _ = output.logits.shape
        logits, labels = output.logits.flatten(0, 1), batch.labels.repeat(views)
        losses = cross_entropy(logits, labels, ignore_index=-1, reduction="none")
        return (losses.view(views, seeds) @ batch.weights).mean()
