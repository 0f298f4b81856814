"""Our neighbour sampler: uniform, without replacement, and the same on any number of threads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..kernels.sample import relabel, sample
from .block import Block

#: The fanout that keeps every neighbour, as in DGL.
ALL = -1


class Hop(NamedTuple):
    block: Block
    sources: Tensor | None  #: the graph's nodes that the block's rows stand for, unless all are
    positions: Tensor  #: each edge's place in the graph's `indices`


def hops(
    graph: Block, seeds: Tensor, fanouts: Sequence[int], key: int, *, compact: bool = False
) -> Iterator[Hop]:
    """Sample outward from the seeds, so the last layer's block comes first.

    Unless `compact`, the outermost block points straight into the graph's own feature table.
    """
    nodes = seeds.int()
    for layer in reversed(range(len(fanouts))):
        layer_key = (key * len(fanouts) + layer) % 2**64
        indptr, indices, positions = sample(
            graph.indptr, graph.indices, nodes, fanouts[layer], layer_key
        )
        if layer == 0 and not compact:
            yield Hop(Block(indptr, indices, nodes, graph.degrees), None, positions)
            return
        dst = torch.arange(len(nodes), dtype=torch.int32, device=nodes.device)
        nodes, indices = relabel(nodes, indices)
        degrees = graph.degrees.index_select(0, nodes)
        yield Hop(Block(indptr, indices, dst, degrees), nodes, positions)


def sample_blocks(graph: Block, seeds: Tensor, fanouts: Sequence[int], key: int) -> list[Block]:
    """One block a layer, first layer first. Each layer's output begins with the seeds."""
    return [hop.block for hop in hops(graph, seeds, fanouts, key)][::-1]


def exact_blocks(graph: Block, nodes: Tensor | None, layers: int) -> list[Block]:
    """Blocks with every edge that `nodes` depend on: the whole graph once they reach most of it."""
    if nodes is None:
        return [graph] * layers
    (hop,) = hops(graph, nodes, [ALL], key=0)
    if layers == 1 or len(hop.block.indices) + len(nodes) > len(graph.dst) // 2:
        return [*[graph] * (layers - 1), hop.block]
    (hop,) = hops(graph, nodes, [ALL], key=0, compact=True)
    return [*exact_blocks(graph, hop.sources, layers - 1), hop.block]
