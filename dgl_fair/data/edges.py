"""Edge lists to sorted CSC arrays, and subgraphs of those."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

CSC = tuple[NDArray[np.int64], NDArray[np.int32]]


def to_csc(sources: NDArray[Any], targets: NDArray[Any], num_nodes: int, *, directed: bool) -> CSC:
    """Each node's distinct in-neighbours in ascending order, without self-loops.

    Every end must lie in `range(num_nodes)`.
    """
    ends = (np.ascontiguousarray(end, np.int32) for end in (sources, targets))
    keys = np.empty(len(sources) * (1 if directed else 2), np.int64)
    _pack(*ends, keys)
    keys.sort()
    indptr, indices = np.zeros(num_nodes + 1, np.int64), np.empty(len(keys), np.int32)
    count = _unpack(keys, indptr, indices)
    return indptr.cumsum(), indices[:count]


def subgraph(indptr: NDArray[Any], indices: NDArray[Any], nodes: NDArray[Any]) -> CSC:
    """The edges among ascending `nodes`, renumbered from zero."""
    place = np.full(len(indptr) - 1, -1, np.int32)
    place[nodes] = np.arange(len(nodes))
    kept = np.zeros(len(nodes) + 1, np.int64)
    out = np.empty(int((indptr[nodes + 1] - indptr[nodes]).sum()) + 1, np.int32)
    _keep(indptr, indices, nodes.astype(np.int64), place, kept, out)
    return kept, out[: kept[-1]]


@njit(cache=True)
def _pack(sources: NDArray[Any], targets: NDArray[Any], keys: NDArray[Any]) -> None:
    for i in range(len(sources)):
        keys[i] = np.int64(targets[i]) << 32 | sources[i]
    for i in range(len(keys) - len(sources)):
        keys[len(sources) + i] = np.int64(sources[i]) << 32 | targets[i]


@njit(cache=True)
def _unpack(keys: NDArray[Any], degrees: NDArray[Any], indices: NDArray[Any]) -> int:
    count, previous = 0, -1
    for key in keys:
        source, target = key & 0xFFFFFFFF, key >> 32
        if key != previous and source != target:
            indices[count] = source
            degrees[target + 1] += 1
            count += 1
        previous = key
    return count


@njit(cache=True)
def _keep(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    nodes: NDArray[Any],
    place: NDArray[Any],
    kept: NDArray[Any],
    out: NDArray[Any],
) -> None:
    count = 0
    for i, node in enumerate(nodes):
        for edge in range(indptr[node], indptr[node + 1]):
            out[count] = place[indices[edge]]
            count += out[count] >= 0  # no branch to mispredict
        kept[i + 1] = count
