"""Our neighbour sampler: uniform or by weight, and the same on any threads or device."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import check_rows
from ..kernels.sample import Key, relabel, sample, sample_weighted, take
from .block import Block

#: The fanout that keeps every neighbour, as in DGL.
ALL = -1


class Hop(NamedTuple):
    """One layer's sample."""

    block: Block
    sources: Tensor | None  #: the graph's nodes that the block's rows stand for, unless all are
    positions: Tensor  #: each edge's place in the graph's `indices`


def hops(
    graph: Block, seeds: Tensor, fanouts: Sequence[int], key: Key, *, compact: bool = False
) -> Iterator[Hop]:
    """Sample outward from the seeds, so the last layer's block comes first.

    Unless `compact`, the outermost block points straight into the graph's own feature table.
    """
    nodes = seeds.int()
    for layer in reversed(range(len(fanouts))):
        block, positions = _draw(graph, nodes, fanouts[layer], key + layer)
        if layer == 0 and not compact:
            yield Hop(block, None, positions)
        else:
            block, nodes = compacted(block)
            yield Hop(block, nodes, positions)


def _draw(graph: Block, nodes: Tensor, fanout: int, key: Key) -> tuple[Block, Tensor]:
    """Some edges into `nodes`, and their places in the graph's `indices`."""
    if graph.weights is None or fanout <= 0:
        indptr, indices, positions = sample(graph.indptr, graph.indices, nodes, fanout, key)
        weights = None if graph.weights is None else graph.weights.index_select(0, positions)
    else:
        shares = graph.ready_to_sample().shares
        assert shares is not None
        indptr, indices, positions, weights = sample_weighted(
            graph.indptr, graph.indices, shares, nodes, fanout, key
        )
    return Block(indptr, indices, nodes, graph.degrees, weights=weights), positions


def compacted(block: Block) -> tuple[Block, Tensor]:
    """The block over only the rows that it reads, destinations first, and those rows."""
    nodes, indices = relabel(block.dst, block.indices, len(block.degrees))
    dst = torch.arange(len(block.dst), dtype=torch.int32, device=nodes.device)
    return block._replace(indices=indices, dst=dst, degrees=take(block.degrees, nodes)), nodes


def sample_blocks(graph: Block, seeds: Tensor, fanouts: Sequence[int], key: Key) -> list[Block]:
    """One block a layer, first layer first. Each layer's output begins with the seeds."""
    return [hop.block for hop in hops(graph, seeds, fanouts, key)][::-1]


def with_repeated_seeds(blocks: list[Block], places: Tensor) -> list[Block]:
    """From host blocks for distinct seeds, those for the seeds at these `places`, which repeat."""
    count, result = len(places), list[Block]()
    for block in blocks:
        inner = torch.arange(0 if block is blocks[-1] else len(block.dst))
        rows = torch.cat([places, inner]).int()
        taken = _draw(block, rows, ALL, key=0)[0]._replace(dst=take(block.dst, rows))
        if result:  # the layer before has put the repeated seeds in front of its own rows
            taken = taken._replace(
                indices=taken.indices + count,
                dst=torch.arange(len(rows), dtype=torch.int32),
                degrees=torch.cat([block.degrees[places], block.degrees]),
            )
        result.append(taken)
    return result


def exact_blocks(
    graph: Block, nodes: Tensor | None, fanouts: Sequence[int]
) -> tuple[list[Block], Tensor | None]:
    """Blocks with every edge that `nodes` depend on, and the nodes that the first one reads.

    Once they reach most of the graph, the blocks are the whole graph and the nodes are `None`.
    """
    blocks: list[Block] = []
    while nodes is not None and len(blocks) < len(fanouts):
        block = next(hops(graph, nodes, [ALL if fanouts[0] else 0], key=0)).block
        check_rows(block.indices, len(graph.dst))
        most = len(block.indices) + len(nodes) > len(graph.dst) // 2
        block, nodes = (block, None) if most else compacted(block)
        blocks.append(block)
    return [graph] * (len(fanouts) - len(blocks)) + blocks[::-1], nodes
