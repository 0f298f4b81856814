from torch import Tensor
from torch.nn.functional import cross_entropy

from ..nn.network import Network, Output
from .term import Batch, Term


class Task(Term):
    """Cross-entropy, weighted so that each class counts equally whatever the batch's make-up.

    Every view has the same labels. A counterfactual view, which is the third, counts as much as the
    other two together, so that nothing is gained by looking at the group.
    """

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        views, seeds, members, _ = output.logits.shape
        labels = batch.labels[:, None].expand(views, seeds, members)
        losses = cross_entropy(
            output.logits.flatten(0, 2), labels.flatten(), ignore_index=-1, reduction="none"
        )
        each = losses.view(views, -1) @ (batch.weights[:, None] * batch.fitting).flatten()
        return each.mean() if views < 3 else (each.sum() + each[2]) / 4
