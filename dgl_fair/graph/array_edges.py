"""Edges that come as pairs of node numbers, or as an adjacency matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .links import Links, Rows
from .tensors import as_array, as_sparse, as_weights, is_sparse

Array = NDArray[Any]


def array_links(edges: Any, weight: Any, count: int, *, directed: bool) -> tuple[Links, bool]:
    """The links, and whether they are directed: not if each has a reverse of the same weight."""
    sources, targets, entries = _ends(edges, count)
    if entries is not None and weight is not None:
        raise InputError("An adjacency matrix holds its own weights. Leave weight out.")
    if entries is not None and (entries != entries[:1]).any():
        weight = entries
    weights = None if weight is None else as_weights(weight, "The edges' weight", len(sources))
    rows = Rows(sources.astype(np.int32), targets.astype(np.int32), weights)
    if directed or weights is not None:  # weights that are given both ways must not add up
        links = Links.of(rows, count, directed=True)
        symmetric = not (links.matrix() != links.matrix().T).nnz
        if directed or symmetric:
            return links, not symmetric
    return Links.of(rows, count, directed=False), False


def _ends(edges: Any, count: int) -> tuple[Array, Array, Array | None]:
    """Each edge's source and target, and its entry if the edges are a matrix."""
    if isinstance(edges, tuple) and len(edges) == 2 and all(hasattr(e, "shape") for e in edges):
        sources, targets = map(as_array, edges)
        if sources.ndim != 1 or sources.shape != targets.shape:
            raise InputError("The sources and the targets of the edges must be equally many.")
        return _checked(sources, count), _checked(targets, count), None
    edges = edges if is_sparse(edges) else as_array([] if edges is None else edges)
    if is_sparse(edges) or (count > 2 and edges.shape == (count, count)):
        if tuple(edges.shape) != (count, count):
            raise InputError(
                f"The adjacency matrix has the shape {tuple(edges.shape)}, but x has {count:,} "
                "rows. It needs a row and a column for each."
            )
        matrix = as_sparse(edges)
        return *matrix.nonzero(), matrix.data[matrix.data != 0]
    if edges.size and (edges.ndim != 2 or 2 not in edges.shape):
        raise InputError(
            f"edges has the shape {edges.shape}. Give (edges, 2) pairs, a (2, edges) index or a "
            "sparse adjacency matrix."
        )
    sources, targets = edges if edges.size and edges.shape[1] != 2 else edges.reshape(-1, 2).T
    return _checked(sources, count), _checked(targets, count), None


def _checked(nodes: Array, count: int) -> Array:
    if nodes.dtype.kind not in "iuf":
        raise InputError("edges must hold the numbers of rows of x. For other ids, use read_graph.")
    wrong = (nodes < 0) | (nodes >= count)
    if nodes.dtype.kind == "f":
        wrong |= nodes != nodes.round()
    if wrong.any():
        raise InputError(
            f"Edge {wrong.argmax():,} names the node {nodes[wrong.argmax()]}, but the rows of x "
            f"are 0 to {count - 1:,}."
        )
    return nodes
