"""Cut a graph into clusters of closely linked nodes, for statistics that allow for the links."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.cpu.runtime import cached

Array = NDArray[Any]

#: No cluster holds more than one node in this many, so that a variance rests on many clusters.
FEWEST_CLUSTERS = 20
#: Nor more nodes than this. A larger block is a lasting part of the population, to which new people
#: belong too, and as one cluster it would keep an interval wide however large the graph.
LARGEST_CLUSTER = 750
#: Nodes join only where they have this many times the links that chance would give them. A graph
#: without communities then stays in many small clusters.
_RESOLUTION = 8.0
#: Passes over the edges in each round. The first round moves nodes, and later ones whole clusters.
_PASSES = (4, 2, 1)
#: A graph with more edges than this gets a pass less, and each looks at so many of a node's links.
_MANY_EDGES, _FEWER_PASSES, _SAMPLED_LINKS = 10_000_000, (3, 2, 1), 24


def clusters(indptr: Array, indices: Array) -> NDArray[np.int32]:
    """`(nodes, 2)`: each node's community and its hub, for a graph given as CSC arrays.

    Nodes that share either tend to get the same answer from a model that reads its neighbours.
    """
    return np.stack([communities(indptr, indices), hubs(indptr, indices)], axis=1)


def hubs(indptr: Array, indices: Array) -> NDArray[np.int32]:
    """For each node, its in-neighbour that most nodes read if that is a hub, or else itself.

    A hub is read by at least the square root of the number of nodes: from there on, it alone can
    move a rate as far as chance does. One that over half of the graph reads sets nobody apart.
    """
    return _most_read(np.asarray(indptr), np.asarray(indices))


def communities(indptr: Array, indices: Array) -> NDArray[np.int32]:
    """Each node's community, numbered from zero, for a graph given as CSC arrays.

    This is Louvain's method (Blondel et al., 2008) with a cap on a cluster's size and a fixed
    number of passes. The result depends on the graph alone. The edges are only read, so the memory
    is a few numbers for each node. A node without links is a cluster of its own.
    """
    indptr, indices = np.asarray(indptr), np.asarray(indices)
    num_nodes = len(indptr) - 1
    assigned = np.arange(num_nodes, dtype=np.int32)
    if not len(indices):
        return assigned
    largest = min(max(num_nodes // FEWEST_CLUSTERS, 1), LARGEST_CLUSTER)
    rounds, most_links = (
        (_FEWER_PASSES, _SAMPLED_LINKS) if len(indices) > _MANY_EDGES else (_PASSES, num_nodes)
    )
    for passes in rounds:
        members = np.argsort(assigned, kind="stable")
        starts = np.append(0, np.bincount(assigned).cumsum())
        _move_units(indptr, indices, members, starts, assigned, largest, passes, most_links)
        numbers = (np.bincount(assigned) > 0).cumsum(dtype=np.int32) - 1
        assigned = numbers[assigned]
    return assigned


@partial(cached, nogil=True)
def _move_units(
    indptr: Array,
    indices: Array,
    members: Array,
    starts: Array,
    assigned: Array,
    largest: int,
    passes: int,
    most_links: int,
) -> None:
    """Move each unit to the neighbouring cluster that gains most modularity, in place.

    Unit u is the nodes `members[starts[u] : starts[u + 1]]`, and begins as cluster u.
    """
    num_units = len(starts) - 1
    sizes = np.diff(starts)
    unit_degrees = np.zeros(num_units)
    for node in range(len(assigned)):
        unit_degrees[assigned[node]] += indptr[node + 1] - indptr[node]
    degrees = unit_degrees.copy()
    links = np.zeros(num_units, np.int32)  # from the unit in hand to each cluster
    linked = np.empty(num_units + 1, np.int32)  # the clusters at which `links` is not zero
    around = np.empty(most_links, np.int32)
    for turn in range(passes):
        for unit in range(num_units):
            nodes = members[starts[unit] : starts[unit + 1]]
            home, count, looked_at = assigned[nodes[0]], 0, 0
            sizes[home] -= len(nodes)
            degrees[home] -= unit_degrees[unit]
            for node in nodes:
                assigned[node] = -1  # links within the unit count for no cluster
            for node in nodes:
                stride = (indptr[node + 1] - indptr[node] - 1) // most_links + 1 or 1
                sampled = indices[indptr[node] + turn % stride : indptr[node + 1] : stride]
                looked_at += len(sampled)
                for place, source in enumerate(sampled):  # apart, so that the cache misses overlap
                    around[place] = assigned[source]
                for other in around[: len(sampled)]:
                    if other >= 0:
                        linked[count] = other
                        count += links[other] == 0
                        links[other] += 1
            by_chance = _RESOLUTION * looked_at / len(indices)
            best, most = home, links[home] - by_chance * degrees[home]
            for other in linked[:count]:
                if links[other] > most:
                    gain = links[other] - by_chance * degrees[other]
                    if gain > most and sizes[other] + len(nodes) <= largest:
                        best, most = other, gain
                links[other] = 0
            for node in nodes:
                assigned[node] = best
            sizes[best] += len(nodes)
            degrees[best] += unit_degrees[unit]


@partial(cached, nogil=True)
def _most_read(indptr: Array, indices: Array) -> NDArray[np.int32]:
    num_nodes = len(indptr) - 1
    readers = np.zeros(num_nodes, np.int32)
    for source in indices:
        readers[source] += 1
    readers[(readers < num_nodes**0.5) | (readers > num_nodes // 2)] = 0
    found = np.arange(num_nodes, dtype=np.int32)
    for node in range(num_nodes):
        most = readers[node]
        for source in indices[indptr[node] : indptr[node + 1]]:
            if readers[source] > most:
                found[node], most = source, readers[source]
    return found
