"""Edge lists to sorted CSC arrays, and subgraphs of those."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numba import config
from numpy.typing import NDArray

from ..kernels.cpu.runtime import cached
from ..kernels.pages import LARGE, allocate

Array = NDArray[Any]
CSC = tuple[NDArray[np.int64], NDArray[np.int32]]
_BUCKET_BITS = 9  # so many buckets can be filled at once without leaving the cache
_MOST_BUCKET_BITS = 12  # up to so many are worth it for keys of half the size
_compiled = partial(cached, nogil=True)


def to_csc(chunks: Iterable[tuple[Array, Array]], num_nodes: int, *, directed: bool) -> CSC:
    """Each node's distinct in-neighbours in ascending order, without self-loops.

    Each chunk of sources and targets is put into buckets of neighbouring targets, and each bucket
    is then sorted in cache. An edge's key is its target's place in the bucket, followed by the
    bits of its source. Every end must lie in `range(num_nodes)`.
    """
    source_bits = num_nodes.bit_length()
    narrow = 2 * source_bits - 32 <= _MOST_BUCKET_BITS
    place_bits = max(min(source_bits - _BUCKET_BITS, (32 if narrow else 63) - source_bits), 0)
    buckets, runs, total = (num_nodes >> place_bits) + 1, [], 0
    for chunk in chunks:
        sources, targets = (np.ascontiguousarray(end, np.int32) for end in chunk)
        count = len(sources) * (1 if directed else 2)
        total += count
        kind = np.uint32 if narrow else np.int64
        keys = np.asarray(allocate((count,), kind, spill=8 * total > LARGE))
        offsets = np.zeros(buckets + 2, np.int64)
        _fill_buckets(sources, targets, source_bits, place_bits, offsets, keys)
        runs.append((keys, offsets))
    degrees = np.zeros(num_nodes + 1, np.int64)

    def neighbors(bucket: int) -> Array:
        keys = np.concatenate([keys[at[bucket] : at[bucket + 1]] for keys, at in runs])
        keys.sort()
        found = np.empty(len(keys), np.int32)
        return found[: _unpack(keys, source_bits, bucket << place_bits, degrees, found)]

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
def _fill_buckets(
    sources: Array, targets: Array, source_bits: int, place_bits: int, offsets: Array, keys: Array
) -> None:
    """A counting sort of the edges' keys, which leaves bucket b at `offsets[b : b + 2]`."""
    both_ways = len(keys) > len(sources)
    for i in range(len(sources)):
        offsets[(targets[i] >> place_bits) + 2] += 1
        offsets[(sources[i] >> place_bits) + 2] += both_ways
    for bucket in range(1, len(offsets)):
        offsets[bucket] += offsets[bucket - 1]
    for i in range(len(sources)):
        source, target = np.int64(sources[i]), np.int64(targets[i])
        for _ in range(1 + both_ways):
            slot, place = (target >> place_bits) + 1, target & ((1 << place_bits) - 1)
            keys[offsets[slot]] = place << source_bits | source
            offsets[slot] += 1
            source, target = target, source


@_compiled
def _unpack(keys: Array, source_bits: int, first_target: int, degrees: Array, out: Array) -> int:
    """Write a sorted bucket's distinct sources to `out`, count them by target, and in all."""
    count, previous = 0, np.int64(-1)
    for stored in keys:
        key = np.int64(stored)
        source, target = key & ((1 << source_bits) - 1), first_target + (key >> source_bits)
        new = (key != previous) & (source != target)
        out[count], previous = source, key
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
