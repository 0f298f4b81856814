"""The part of a graph that newcomers' scores depend on, as it is once they have joined it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..kernels.sample import relabel
from .graph import Graph
from .links import Links, Rows, edge_fields

Array = NDArray[Any]


class Joined(NamedTuple):
    """Newcomers and the people around them, nearest first, and renumbered in that order."""

    #: Their numbers in the graph, in which the newcomers' follow the last.
    nodes: NDArray[np.int32]
    #: How many are newcomers, within one hop of those, within two hops, and so on.
    rings: list[int]
    #: The edges into all but the outermost ring, as a `Graph` holds them.
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    weights: NDArray[np.float32] | None
    #: For each table of people, its links of the first two rings. Nobody else's have changed.
    links: dict[int, Links]


def join(graph: Graph, count: int, added: Sequence[Rows], hops: int) -> Joined:
    """What lies within `hops` of `count` newcomers, who bring `added` rows for each table."""
    total, tables = graph.num_nodes + count, graph.links or (Links(graph.indptr, graph.indices),)
    added_to = {place: added[place] for place, own in enumerate(tables) if own.things is None}
    ends = [end for rows in added_to.values() for end in rows[:2]]
    changed = _extended(np.arange(graph.num_nodes, total, dtype=np.int32), ends, total)[0]
    grown = [
        _grown(tables[place], changed, count, rows, directed=graph.schema.directed)
        for place, rows in added_to.items()
    ]
    nodes, sources = _extended(changed, [own.indices for own in grown], total)
    links = {
        place: Links(_padded(own.indptr, len(nodes)), indices, own.weights)
        for place, own, indices in zip(added_to, grown, sources, strict=True)
    }
    indptr, indices, weights = _merged(links, graph, len(changed))
    rings = [count, len(changed), len(nodes)]
    while len(rings) <= hops:
        offsets, positions = spans(graph.indptr, nodes[rings[-2] :])
        nodes, (more,) = _extended(nodes, [graph.indices[positions]], total)
        indptr, indices = np.append(indptr, indptr[-1] + offsets[1:]), np.append(indices, more)
        if weights is not None and graph.weights is not None:
            weights = np.append(weights, graph.weights[positions])
        rings.append(len(nodes))
    return Joined(nodes, rings, indptr, indices, weights, links)


def spans(indptr: Array, rows: Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The `indptr` of only these rows, and their entries' positions in the whole."""
    starts = indptr[rows]
    sizes = indptr[rows + 1] - starts
    offsets = np.append(0, sizes.cumsum())
    return offsets, np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def distinct(rows: Rows) -> Rows:
    """Each pair once, with its total weight, in the order of the targets."""
    pairs, places = np.unique(
        rows.targets.astype(np.int64) << 32 | rows.sources, return_inverse=True
    )
    weights = None if rows.weights is None else np.bincount(places, rows.weights, len(pairs))
    return Rows(pairs.astype(np.int32), (pairs >> 32).astype(np.int32), weights)


def _grown(table: Links, changed: Array, count: int, added: Rows, *, directed: bool) -> Links:
    """The old and new links of the `changed` nodes, of which the first `count` are newcomers."""
    sources, targets, weights, _ = added
    if not directed:
        sources, targets = np.append(sources, targets), np.append(targets, sources)
        weights = None if weights is None else np.tile(weights, 2)
    order = changed.argsort()
    new = distinct(Rows(sources, order[changed.searchsorted(targets, sorter=order)], weights))
    offsets, positions = spans(table.indptr, changed[count:])
    offsets = np.append(np.zeros(count, np.int64), offsets)
    ends = offsets[new.targets + 1]  # each new link goes after its node's old ones
    if table.weights is not None:
        weights = np.insert(table.weights[positions], ends, new.weights)  # type: ignore[arg-type]
    indptr = offsets + new.targets.searchsorted(np.arange(len(offsets)))
    return Links(indptr, np.insert(table.indices[positions], ends, new.sources), weights)


def _merged(links: dict[int, Links], graph: Graph, rows: int) -> tuple[Any, Any, Any]:
    """The `indptr`, `indices` and `weights` of the first `rows` nodes, over all tables."""
    if not links:
        return np.zeros(rows + 1, np.int64), np.empty(0, np.int32), None
    if not graph.links:
        return links[0].indptr[: rows + 1], links[0].indices, None
    fields = edge_fields([*links.values()], [graph.schema.tables[place] for place in links])
    return fields["indptr"][: rows + 1], fields["indices"], fields.get("weights")


def _extended(nodes: Array, lists: list[Array], total: int) -> tuple[Array, list[Array]]:
    """`nodes` followed by any others in the `lists`, and the lists as places in that."""
    named = np.concatenate([nodes[:0], *lists])
    found, places = relabel(torch.from_numpy(nodes), torch.from_numpy(named), total)
    bounds = np.cumsum([0, *map(len, lists)])
    return found.numpy(), [places.numpy()[a:b] for a, b in pairwise(bounds)]


def _padded(indptr: Array, rows: int) -> Array:
    return np.append(indptr, np.full(rows + 1 - len(indptr), indptr[-1]))
