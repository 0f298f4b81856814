"""A `Graph` as the tensors that networks and samplers take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..encoding.encoding import Encoding
from ..graph.graph import Graph
from ..nn.layer import Table
from ..sampling.block import Block
from ..sampling.neighbors import exact_blocks


class Surroundings(NamedTuple):
    """All that the exact scores of a graph's targets depend on."""

    blocks: list[Block]
    table: Table
    groups: NDArray[np.int32]  #: of the table's rows


def surroundings(graph: Graph, encoding: Encoding, fanouts: Sequence[int]) -> Surroundings:
    whole = structure(graph)
    targets = None if graph.targets is None else torch.from_numpy(graph.targets)
    blocks, nodes = exact_blocks(whole, targets, fanouts)
    if blocks[0] is whole:
        graph.verify()
    rows = None if nodes is None else nodes.numpy()
    groups = graph.groups if rows is None else graph.groups[rows]
    return Surroundings(blocks, scaled(encoding.values(graph, rows, padded=True), encoding), groups)


def structure(graph: Graph) -> Block:
    """The edges between people, with any weights, on the graph's own memory."""
    weights = None if graph.weights is None else torch.from_numpy(graph.weights)
    return Block.whole(torch.from_numpy(graph.indptr), torch.from_numpy(graph.indices), weights)


def scaled(values: NDArray[Any], encoding: Encoding) -> Table:
    padded, scale, shift = (torch.from_numpy(part)[None] for part in (values, *encoding.scaling))
    return Table(padded[..., : encoding.width], scale, shift)
