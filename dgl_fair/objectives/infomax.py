import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ..kernels.sample import take
from ..nn.network import Network, Output
from .term import Batch, Term, unperturbed

_NODES_A_STEP = 10_000  # shuffling costs a pass over the graph, so large graphs reuse a shuffle


class Infomax(Term):
    """Deep Graph Infomax's contrastive loss (Veličković et al., 2019).

    A bilinear discriminator tells the seeds' embeddings from those that they get when the rows of
    the feature table are shuffled, by comparing each with the batch's summary.
    """

    def __init__(self, hidden: int, seed: int) -> None:
        super().__init__()
        self.discriminator = nn.Linear(hidden, hidden, bias=False)
        self.seed = seed
        self._shuffle: tuple[int, Tensor, Tensor] | None = None

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        first, *others = batch.blocks
        order, degrees = self._shuffled(first.degrees, batch.step)
        indices, dst = (take(order, rows) for rows in (first.indices, first.dst))
        corrupted = first._replace(indices=indices, dst=dst, degrees=degrees)
        real = unperturbed(output.embedding)
        fake = unperturbed(network([corrupted, *others], batch.table, len(real)).embedding)
        summary = self.discriminator(real.mean(0).sigmoid())
        return (softplus(-real @ summary).mean() + softplus(fake @ summary).mean()) / 2

    def _shuffled(self, degrees: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """A permutation of the rows, and degrees that stay with the node, not with the row."""
        round_ = step // (1 + len(degrees) // _NODES_A_STEP)
        if self._shuffle is None or self._shuffle[0] != round_:
            random = torch.Generator().manual_seed(hash((self.seed, round_)))
            order = torch.randperm(len(degrees), generator=random).to(degrees.device)
            moved = torch.empty_like(degrees).index_copy_(0, order, degrees)
            self._shuffle = round_, order.int(), moved
        return self._shuffle[1:]
