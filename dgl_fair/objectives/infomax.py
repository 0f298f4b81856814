from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from ..kernels.sample import take
from ..nn.network import Network, Output
from ..nn.weight import SeededLinear
from .term import Batch, Term, unperturbed

_NODES_A_STEP = 10_000  # shuffling costs a pass over the graph, so large graphs reuse a shuffle


class _Shuffle(NamedTuple):
    period: int  #: the run of steps that it serves
    degrees: Tensor  #: of the rows that it was made for
    order: Tensor  #: node v reads row `order[v]`
    moved_degrees: Tensor  #: by row, so that a degree stays with its node


class Infomax(Term):
    """Deep Graph Infomax's contrastive loss (Veličković et al., 2019).

    A bilinear discriminator tells the seeds' embeddings from those that they get when the rows of
    the feature table are shuffled, by comparing each with the batch's summary. `seed` fixes the
    shuffles, and `generator` draws the discriminator's initial weights.
    """

    def __init__(self, hidden: int, seed: int, generator: Generator | None = None) -> None:
        super().__init__()
        self.discriminator = SeededLinear(hidden, hidden, bias=False, generator=generator)
        self.seed = seed
        self._shuffle: _Shuffle | None = None

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        first, *others = batch.blocks
        shuffle = self._shuffle_for(first.degrees, batch.step)
        indices, dst = (take(shuffle.order, rows) for rows in (first.indices, first.dst))
        corrupted = first._replace(indices=indices, dst=dst, degrees=shuffle.moved_degrees)
        real = unperturbed(output.embedding)
        fake = unperturbed(network([corrupted, *others], batch.table, len(real)).embedding)
        summary = self.discriminator(real.mean(0).sigmoid())
        return (softplus(-real @ summary).mean() + softplus(fake @ summary).mean()) / 2

    def _shuffle_for(self, degrees: Tensor, step: int) -> _Shuffle:
        """This step's shuffle of the table whose rows have these degrees.

        A resident table keeps its shuffle for a while. A streamed one has new rows every step.
        """
        period = step // (1 + len(degrees) // _NODES_A_STEP)
        last = self._shuffle
        if last is None or last.period != period or last.degrees is not degrees:
            random = Generator().manual_seed(hash((self.seed, period)))
            order = torch.randperm(len(degrees), generator=random).to(degrees.device)
            moved = torch.empty_like(degrees).index_copy_(0, order, degrees)
            last = self._shuffle = _Shuffle(period, degrees, order.int(), moved)
        return last
