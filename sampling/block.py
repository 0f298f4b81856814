"""The one structure that layers see, and its adapter from DGL."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..kernels.sample import running_shares

#: Where our DGL sampler leaves each source node's in-degree in the whole graph.
DEGREE = "_degree"
#: Where DGL graphs and blocks that we make have their edges' weights.
WEIGHT = "w"


def relative_weights(indptr: Tensor, weights: Tensor) -> Tensor:
    """Each edge's weight over the mean of those into the same node, or zero if they all are."""
    means = torch.segment_reduce(weights, "mean", offsets=indptr, initial=0)
    means = means.where(means > 0, 1)
    return weights / means.repeat_interleave(indptr.diff(), output_size=len(weights))


class Block(NamedTuple):
    """Edges into some nodes, as CSC tensors whose entries are rows of the layer's input table."""

    indptr: Tensor  #: `(num_dst + 1,)` int64
    indices: Tensor  #: `(num_edges,)` int32: each edge's source
    dst: Tensor  #: `(num_dst,)` int32: each destination's own row
    degrees: Tensor  #: `(num_src,)` float32: each row's in-degree in the whole graph
    keep: Tensor | None = None  #: `(views, num_edges)` bool: the edges that each view keeps
    #: `(num_edges,)`: the mean of a node's neighbours, each times this, is or estimates their
    #: weighted mean. `None` means ones.
    weights: Tensor | None = None
    #: `(num_edges,)` int32, on a whole graph that is `ready_to_sample`: see `kernels.sample`.
    shares: Tensor | None = None

    @classmethod
    def whole(cls, indptr: Tensor, indices: Tensor, weights: Tensor | None = None) -> "Block":
        """Every node of a graph, with all its edges and any `relative_weights` of those."""
        dst = torch.arange(len(indptr) - 1, dtype=torch.int32, device=indptr.device)
        return cls(indptr, indices, dst, indptr.diff().float(), weights=weights)

    @classmethod
    def from_dgl(cls, graph: Any, edge_weight: Tensor | None = None) -> "Block":
        """A DGL block or graph, with any weights in the order of its edge ids.

        Without whole-graph degrees on it, its own stand in.
        """
        indptr, indices, edge_ids = graph.adj_tensors("csc")
        if edge_weight is not None:
            if edge_weight.numel() != len(indices):
                raise ValueError(f"edge_weight needs one number for each of {len(indices)} edges.")
            given = edge_weight.flatten()
            given = given[edge_ids.to(given.device)] if len(edge_ids) else given
            edge_weight = relative_weights(indptr.to(given.device), given)
        block = cls.whole(indptr.long(), indices.int(), edge_weight)
        if DEGREE in graph.srcdata:
            return block._replace(degrees=graph.srcdata[DEGREE])
        if graph.num_src_nodes() < len(block.dst):
            raise ValueError("A block's source nodes must begin with its destination nodes.")
        sent = torch.bincount(indices, minlength=graph.num_src_nodes()).float()
        return block._replace(degrees=torch.cat([block.degrees, sent[len(block.dst) :]]))

    @property
    def dst_degrees(self) -> Tensor:
        """`(num_dst,)`: each destination's in-degree in the whole graph."""
        return self.degrees.index_select(0, self.dst)

    def slice(self, start: int, stop: int) -> "Block":
        """The edges into `dst[start:stop]`."""
        indptr = self.indptr[start : stop + 1]
        edges, dst = slice(int(indptr[0]), int(indptr[-1])), self.dst[start:stop]
        weights = None if self.weights is None else self.weights[edges]
        return Block(indptr - indptr[0], self.indices[edges], dst, self.degrees, weights=weights)

    def ready_to_sample(self) -> "Block":
        """A whole graph in host memory, with what drawing by weight needs, computed once."""
        if self.weights is None or self.shares is not None:
            return self
        return self._replace(shares=running_shares(self.indptr, self.weights))

    def to(self, device: torch.device) -> "Block":
        return Block(*(part if part is None else part.to(device) for part in self))  # type: ignore[arg-type]
