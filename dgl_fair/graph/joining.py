"""The part of a graph that newcomers' scores depend on, as it is once they have joined it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..kernels.cpu.runtime import cached
from ..kernels.sample import relabel
from .graph import Graph
from .links import Links, Rows, edge_fields

Array = NDArray[Any]
_NO_WEIGHTS = np.empty(0)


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
    """What lies within `hops` of `count` newcomers.

    Args:
        added: For each table, its new edges: distinct, and both ways if the graph is undirected.
    """
    total, tables = graph.num_nodes + count, graph.links or (Links(graph.indptr, graph.indices),)
    added_to = {place: added[place] for place, own in enumerate(tables) if own.things is None}
    ends = [node for rows in added_to.values() for end in rows[:2] for node in end.tolist()]
    place_of = {n: k for k, n in enumerate(dict.fromkeys([*range(graph.num_nodes, total), *ends]))}
    changed = np.array([*place_of], np.int32)
    grown = [
        _grown(tables[place], changed, rows, [place_of[node] for node in rows.targets.tolist()])
        for place, rows in added_to.items()
    ]
    nodes, sources = _extended(changed, [own.indices for own in grown], total)
    links = {
        place: Links(own.indptr, indices, own.weights)
        for place, own, indices in zip(added_to, grown, sources, strict=True)
    }
    indptr, indices, weights = _merged(links, graph, len(changed), len(nodes))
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


def _grown(table: Links, changed: Array, added: Rows, places: list[int]) -> Links:
    """The old and new links of the `changed` nodes, in which the new targets have `places`."""
    indptr, indices, weights = _append_links(
        np.asarray(table.indptr),
        np.asarray(table.indices),
        _NO_WEIGHTS if table.weights is None else np.asarray(table.weights),
        changed,
        np.array(places, np.int64),
        added.sources,
        _NO_WEIGHTS if added.weights is None else added.weights,
    )
    return Links(indptr, indices, None if table.weights is None else weights)


@partial(cached, nogil=True)
def _append_links(
    indptr: Array,
    indices: Array,
    weights: Array,
    nodes: Array,
    new_places: Array,
    new_sources: Array,
    new_weights: Array,
) -> tuple[Array, Array, Array]:
    """The rows of some `nodes`, each followed by its new links. A newcomer has no old row."""
    last, offsets = len(indptr) - 1, np.zeros(len(nodes) + 1, np.int64)
    for place in new_places:
        offsets[place + 1] += 1
    for place, node in enumerate(nodes):
        offsets[place + 1] += offsets[place] + indptr[min(node + 1, last)] - indptr[min(node, last)]
    sources, amounts = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
    free = offsets.copy()
    for place, node in enumerate(nodes):
        for edge in range(indptr[min(node, last)], indptr[min(node + 1, last)]):
            sources[free[place]] = indices[edge]
            amounts[free[place]] = weights[edge] if len(weights) else 1.0
            free[place] += 1
    for edge, place in enumerate(new_places):
        sources[free[place]] = new_sources[edge]
        amounts[free[place]] = new_weights[edge] if len(new_weights) else 1.0
        free[place] += 1
    return offsets, sources, amounts


def _merged(links: dict[int, Links], graph: Graph, rows: int, width: int) -> tuple[Any, Any, Any]:
    """The `indptr`, `indices` and `weights` over all tables, of `rows` nodes among `width`."""
    if not links:
        return np.zeros(rows + 1, np.int64), np.empty(0, np.int32), None
    if not graph.links:
        return links[0].indptr, links[0].indices, None
    square = [
        replace(own, indptr=own.indptr.take(np.arange(width + 1), mode="clip"))
        for own in links.values()
    ]
    fields = edge_fields(square, [graph.schema.tables[place] for place in links])
    return fields["indptr"][: rows + 1], fields["indices"], fields.get("weights")


def _extended(nodes: Array, lists: list[Array], total: int) -> tuple[Array, list[Array]]:
    """`nodes` followed by any others in the `lists`, and the lists as places in that."""
    named = np.concatenate([nodes[:0], *lists])
    found, places = relabel(torch.from_numpy(nodes), torch.from_numpy(named), total)
    bounds = accumulate(map(len, lists), initial=0)
    return found.numpy(), [places.numpy()[a:b] for a, b in pairwise(bounds)]
