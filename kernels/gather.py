"""What a layer reads from its table, as plain tensors."""

from typing import NamedTuple

from torch import Tensor

from .compressed import Compressed


class Gather(NamedTuple):
    """For each output row i, one row of a table and a weighted mean of others:

        own[i]    = self_weight[i] · t[rows[i]]
        others[i] = neighbor_weight[i] · mean of edge_weight[e] · t[indices[e]]

    over the kept e in `range(indptr[i], indptr[i + 1])`, where

        t[r] = table[r] · scale + shift ± noise, with a minus if bit 31 of (r + 1) · salt is set.

    The mean of nothing is zero, and a missing weight is one. Nothing here checks the indices.
    """

    indptr: Tensor  #: `(num_dst + 1,)` int64, from zero
    indices: Tensor  #: `(num_edges,)` int32
    rows: Tensor  #: `(num_dst,)` int32
    concat: bool  #: whether `own` and `others` stand side by side, or are added
    self_weight: Tensor | None = None  #: `(num_dst,)`
    neighbor_weight: Tensor | None = None  #: `(num_dst,)`
    edge_weight: Tensor | None = None  #: `(num_edges,)`
    keep: Tensor | None = None  #: `(views, num_edges)` bool
    scale: Tensor | None = None  #: `(views, width)`
    shift: Tensor | None = None  #: `(views, width)`, given with `scale`
    noise: Tensor | None = None  #: `(views, width)`, only with `scale`
    salt: Tensor | None = None  #: an int64 scalar below 2³², given with `noise`
    #: The table again, for the host to read in its place, where nothing but `rows` is gathered.
    compressed: Compressed | None = None

    def views(self, table: Tensor) -> int:
        """How many views this makes of a `(views or 1, num_src, width)` table."""
        return max(len(part) for part in (table, self.keep, self.scale) if part is not None)
