"""Edge lists to sorted CSC arrays, and subgraphs of those."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import config, njit
from numpy.typing import NDArray

from ..kernels.pages import LARGE, allocate

Array = NDArray[Any]
CSC = tuple[NDArray[np.int64], NDArray[np.int32]]
_BUCKET_BITS = 9
_compiled = njit(cache=True, nogil=True)


def to_csc(chunks: Iterable[tuple[Array, Array]], num_nodes: int, *, directed: bool) -> CSC:
    """Each node's distinct in-neighbours in ascending order, without self-loops.

    Each chunk of sources and targets is dealt into buckets of neighbouring targets, and each bucket
    is then sorted in cache. Every end must lie in `range(num_nodes)`.
    """
    shift = max(num_nodes.bit_length() - _BUCKET_BITS, 0)
    buckets, runs, total = (num_nodes >> shift) + 1, [], 0
    for chunk in chunks:
        sources, targets = (np.ascontiguousarray(end, np.int32) for end in chunk)
        count = len(sources) * (1 if directed else 2)
        total += count
        keys = np.asarray(allocate((count,), np.int64, spill=8 * total > LARGE))
        offsets = np.zeros(buckets + 2, np.int64)
        _deal(sources, targets, shift, offsets, keys)
        runs.append((keys, offsets))
    degrees = np.zeros(num_nodes + 1, np.int64)

    def neighbors(bucket: int) -> Array:
        keys = np.concatenate([keys[at[bucket] : at[bucket + 1]] for keys, at in runs])
        keys.sort()
        found = np.empty(len(keys), np.int32)
        return found[: _unpack(keys, degrees, found)]

    indices, end = allocate((total,), np.int32), 0
    with ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        for found in pool.map(neighbors, range(buckets if total else 0)):
            indices[end : end + len(found)], end = found, end + len(found)
    return degrees.cumsum(), indices[:end]


def subgraph(indptr: Array, indices: Array, nodes: Array, *, spill: bool) -> CSC:
    """The edges among ascending `nodes`, renumbered from zero."""
    place = np.full(len(indptr) - 1, -1, np.int32)
    place[nodes] = np.arange(len(nodes))
    kept = np.zeros(len(nodes) + 1, np.int64)
    out = allocate((int((indptr[nodes + 1] - indptr[nodes]).sum()) + 1,), np.int32, spill=spill)
    _keep(np.asarray(indptr), np.asarray(indices), nodes, place, kept, np.asarray(out))
    return kept, out[: kept[-1]]


@_compiled
def _deal(sources: Array, targets: Array, shift: int, offsets: Array, keys: Array) -> None:
    """A counting sort of (target, source) keys, which leaves bucket b at `offsets[b : b + 2]`."""
    both = len(keys) > len(sources)
    for i in range(len(sources)):
        offsets[(targets[i] >> shift) + 2] += 1
        offsets[(sources[i] >> shift) + 2] += both
    for bucket in range(1, len(offsets)):
        offsets[bucket] += offsets[bucket - 1]
    for i in range(len(sources)):
        source, target = np.int64(sources[i]), np.int64(targets[i])
        for _ in range(1 + both):
            keys[offsets[(target >> shift) + 1]] = target << 32 | source
            offsets[(target >> shift) + 1] += 1
            source, target = target, source


@_compiled
def _unpack(keys: Array, degrees: Array, indices: Array) -> int:
    count, previous = 0, -1
    for key in keys:
        source, target = key & 0xFFFFFFFF, key >> 32
        new = (key != previous) & (source != target)
        indices[count], previous = source, key
        degrees[target + 1] += new
        count += new
    return count


@_compiled
def _keep(
    indptr: Array, indices: Array, nodes: Array, place: Array, kept: Array, out: Array
) -> None:
    count = 0
    for i, node in enumerate(nodes):
        for edge in range(indptr[node], indptr[node + 1]):
            out[count] = place[indices[edge]]
            count += out[count] >= 0  # no branch to mispredict
        kept[i + 1] = count
