"""The mean of each node's neighbours' columns: the simplest way to use a graph."""

import numpy as np
from scipy import sparse

from ..encoding.plain import Columns, plain_inputs, plain_names
from ..graph.graph import Graph
from .metrics import Array

_MOST_NEIGHBORS = 50  # of a node with more, an evenly spaced sample counts
_CHUNK_CELLS = 1 << 24


def own_and_neighbors(
    graph: Graph, columns: Columns, rows: Array, inputs: Array | None = None
) -> Array:
    """`(rows, 2 · inputs)`: each row's `plain_inputs`, and then the means of its neighbours'.

    The means of a node without neighbours are NaN. `inputs` picks some by place; by default all.
    """
    width = len(plain_names(graph, columns))
    picked = slice(None) if inputs is None else inputs
    degrees = graph.indptr[rows + 1] - graph.indptr[rows]
    counts = np.minimum(degrees, _MOST_NEIGHBORS)
    row = np.arange(len(rows)).repeat(counts)
    turn = np.arange(len(row)) - (counts.cumsum() - counts)[row]
    sources = graph.indices[graph.indptr[rows][row] + turn * degrees[row] // counts[row]]
    # One matrix picks each row itself and averages its neighbours, so each node is encoded once.
    weights = np.append(np.ones(len(rows), np.float32), 1 / counts[row].astype(np.float32))
    ends = np.append(2 * np.arange(len(rows)), 2 * row + 1), np.append(rows, sources)
    mixing = sparse.csc_array((weights, ends), (2 * len(rows), graph.num_nodes))
    needed = np.flatnonzero(np.diff(mixing.indptr))
    out = np.zeros((2 * len(rows), width if inputs is None else len(inputs)), np.float32)
    for nodes in np.array_split(needed, 1 + len(needed) * width // _CHUNK_CELLS):
        out += mixing[:, nodes] @ plain_inputs(graph, columns, nodes)[:, picked]
    out[1::2][counts == 0] = np.nan
    return out.reshape(len(rows), -1)
