"""Blocks in which each seed has its own copy of everyone around it.

One backward pass then gives each seed's gradient, where shared rows would give only their sum.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..graph.schema import MAX_NODES
from ..kernels.sample import relabel, take
from ..sampling.block import Block
from ..sampling.neighbors import ALL, hops

_LINKS_AT_ONCE = 256  # of the seeds of one batch


class Neighborhoods(NamedTuple):
    """Some seeds' blocks, and what each row of the first one's table is. The seeds come first."""

    blocks: list[Block]
    nodes: Tensor  #: `(rows,)`: the graph's node that the row is a copy of
    owners: Tensor  #: `(rows,)`: the seed that it is for


def neighborhoods(graph: Block, seeds: Tensor, fanouts: Sequence[int]) -> Iterator[Neighborhoods]:
    """With every edge that the `seeds` depend on, for a few of them at a time."""
    links = 1 + graph.indptr[seeds + 1] - graph.indptr[seeds]
    _, sizes = (links.cumsum(0) // _LINKS_AT_ONCE).unique_consecutive(return_counts=True)
    for batch in seeds.split(sizes.tolist()):
        for some in batch.split(MAX_NODES // len(graph.dst)):
            yield _apart(graph, some.int(), fanouts)


def _apart(graph: Block, seeds: Tensor, fanouts: Sequence[int]) -> Neighborhoods:
    """Seed k's copy of node v has the number k · nodes + v."""
    count, blocks = len(graph.dst), list[Block]()
    nodes, owners = seeds, torch.arange(len(seeds), dtype=torch.int32)
    for fanout in fanouts:
        block = next(hops(graph, nodes, [ALL if fanout else 0], key=0)).block
        sources = owners.repeat_interleave(block.indptr.diff()) * count + block.indices
        copies, indices = relabel(owners * count + nodes, sources, len(seeds) * count)
        dst = torch.arange(len(nodes), dtype=torch.int32)
        nodes, owners = copies % count, copies // count
        degrees = take(graph.degrees, nodes)
        blocks.insert(0, block._replace(indices=indices, dst=dst, degrees=degrees))
    return Neighborhoods(blocks, nodes, owners)
