"""Our blocks as DGL's, for a network that is written with DGL's layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dgl_setup import import_dgl
from ..kernels.sample import take
from .block import DEGREE, WEIGHT, Block
from .neighbors import ALL, compacted, hops


def seeds_first(blocks: Sequence[Block], seeds: int) -> tuple[list[Block], Tensor]:
    """The same blocks in DGL's layout, and the rows of the table that the first one reads.

    Each block's sources then begin with its destinations, and the last one's are the `seeds`.
    """
    rows, result = torch.arange(seeds, dtype=torch.int32), list[Block]()
    for block in reversed(blocks):
        hop = next(hops(block, rows, [ALL], key=0))
        keep = None if block.keep is None else block.keep[:, hop.positions]
        compact, rows = compacted(hop.block._replace(dst=take(block.dst, rows), keep=keep))
        result.insert(0, compact)
    return result, rows


def as_dgl(block: Block, view: int, *, self_loops: bool) -> Any:
    """One view of a block in DGL's layout, with its degrees and its edges' weights.

    With `self_loops`, each destination also hears from itself, by an edge of the mean weight.
    """
    dgl = import_dgl("A backbone of your own")
    indptr, indices, count = block.indptr, block.indices.long(), len(block.dst)
    weights = torch.ones(len(indices)) if block.weights is None else block.weights
    if block.keep is not None:
        kept = block.keep[view]
        indptr = torch.cat([indptr[:1], kept.cumsum(0)])[indptr]
        indices, weights = indices[kept], weights[kept]
    if self_loops:
        indptr = indptr + torch.arange(count + 1)
        is_edge = torch.ones(int(indptr[-1]), dtype=torch.bool).index_fill_(0, indptr[:-1], False)
        indices = torch.repeat_interleave(indptr.diff()).masked_scatter_(is_edge, indices)
        weights = torch.ones(len(is_edge)).masked_scatter_(is_edge, weights)
    csc = indptr, indices, torch.arange(len(indices))
    made = dgl.create_block(("csc", csc), num_src_nodes=len(block.degrees), num_dst_nodes=count)
    made.srcdata[DEGREE], made.edata[WEIGHT] = block.degrees, weights
    return made
