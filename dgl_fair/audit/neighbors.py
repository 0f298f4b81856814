"""The mean of each node's neighbours' columns: the simplest way to use a graph."""

import numpy as np
from scipy import sparse

from ..encoding.links import MEANS, counts, link_input_names, possible_link_inputs
from ..encoding.plain import Columns, plain_inputs, plain_names
from ..graph.graph import Graph
from ..graph.things import fill_sharers_means
from .metrics import Array

_MOST_NEIGHBORS = (
    50  # of a node with more, an evenly spaced sample counts, unless they have weights
)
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
    taken = np.minimum(degrees, _MOST_NEIGHBORS) if graph.weights is None else degrees
    row = np.arange(len(rows)).repeat(taken)
    turn = np.arange(len(row)) - (taken.cumsum() - taken)[row]
    edges = graph.indptr[rows][row] + turn * degrees[row] // taken[row]
    shares = (1 if graph.weights is None else graph.weights[edges]) / taken[row].astype(np.float32)
    # One matrix picks each row itself and averages its neighbours, so each node is encoded once.
    weights = np.append(np.ones(len(rows), np.float32), shares)
    ends = np.append(2 * np.arange(len(rows)), 2 * row + 1), np.append(rows, graph.indices[edges])
    mixing = sparse.csc_array((weights, ends), (2 * len(rows), graph.num_nodes))
    needed = np.flatnonzero(np.diff(mixing.indptr))
    out = np.zeros((2 * len(rows), width if inputs is None else len(inputs)), np.float32)
    for nodes in np.array_split(needed, 1 + len(needed) * width // _CHUNK_CELLS):
        out += mixing[:, nodes] @ plain_inputs(graph, columns, nodes)[:, picked]
    out[1::2][taken == 0] = np.nan
    return out.reshape(len(rows), -1)


def of_links(
    graph: Graph, columns: Columns, rows: Array, inputs: Array | None = None
) -> tuple[list[str], Array]:
    """What else the links give a model: each value's source, and `(rows, values)`.

    These are the degree, the counts for each table, and the mean `plain_inputs` of the others who
    share things, which are NaN for someone who shares none. `inputs` picks some of those by place.
    """
    own = plain_names(graph, columns)
    picked = np.arange(len(own)) if inputs is None else inputs
    names, parts = ["the number of links"], [graph.indptr[rows + 1] - graph.indptr[rows]]
    for place, kind in possible_link_inputs(graph):
        links, table = graph.links[place], graph.schema.tables[place]
        names += [name for name, _ in link_input_names(table, kind, [own[i] for i in picked])]
        if kind != MEANS:
            parts.append(counts(links, kind, rows, graph.indptr))
            continue
        parts.append(np.empty((len(rows), len(picked)), np.float32))
        fill_sharers_means(
            links,
            rows,
            lambda people: plain_inputs(graph, columns, people)[:, picked],
            np.full(len(picked), np.nan),
            parts[-1],
        )
    return names, np.column_stack(parts)
