"""The one structure that layers see, and its adapter from DGL."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

#: Where our DGL sampler leaves each source node's in-degree in the whole graph.
DEGREE = "_degree"


class Block(NamedTuple):
    """Edges into some nodes, as CSC tensors whose entries are rows of the layer's input table."""

    indptr: Tensor  #: `(num_dst + 1,)` int64
    indices: Tensor  #: `(num_edges,)` int32: each edge's source
    dst: Tensor  #: `(num_dst,)` int32: each destination's own row
    degrees: Tensor  #: `(num_src,)` float32: each row's in-degree in the whole graph
    keep: Tensor | None = None  #: `(views, num_edges)` bool: the edges that each view keeps

    @classmethod
    def whole(cls, indptr: Tensor, indices: Tensor) -> "Block":
        """Every node of a graph, with all its edges."""
        dst = torch.arange(len(indptr) - 1, dtype=torch.int32, device=indptr.device)
        return cls(indptr, indices, dst, indptr.diff().float())

    @classmethod
    def from_dgl(cls, graph: Any) -> "Block":
        """A DGL block or graph. Without whole-graph degrees on it, its own stand in."""
        indptr, indices, _ = graph.adj_tensors("csc")
        block = cls.whole(indptr.long(), indices.int())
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
        indices = self.indices[int(indptr[0]) : int(indptr[-1])]
        return Block(indptr - indptr[0], indices, self.dst[start:stop], self.degrees)

    def to(self, device: torch.device) -> "Block":
        return Block(*(part if part is None else part.to(device) for part in self))  # type: ignore[arg-type]
