"""Inner loops of `kernels.sample`."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..memory import empty
from ..pages import allocate
from .runtime import Array, array, inner, parallel, serial, threads
from .simd import prefetch

_CHUNK = 64  # rows whose draws are prefetched before the first is read
_WHOLE = 1 << 30  # a row's last running share
_MOST_PREFETCHED = 256  # of a row's shares: a search of a longer row skips most of them


def sample(
    indptr: Tensor, indices: Tensor, rows: Tensor, fanout: int, key: int | Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    spans, offsets, most = _count(array(indptr, np.int64), array(rows, np.int32), fanout)
    edges = int(offsets[-1])
    drawn, positions = array(empty(edges)).view(np.int32), array(empty(2 * edges)).view(np.int64)
    # `_choose` clears 256 flags at once, and one more cache line keeps the threads apart.
    taken = np.zeros((threads(), most + 256 + 64), np.bool_)
    _draw(
        array(indices, np.int32),
        array(rows, np.int32),
        spans,
        offsets,
        np.uint64(int(key)),
        taken,
        positions,
        drawn,
    )
    return torch.from_numpy(offsets), torch.from_numpy(drawn), torch.from_numpy(positions)


def running_shares(indptr: Tensor, weights: Tensor) -> Tensor:
    shares = allocate((len(weights),), np.int32)
    _accumulate(array(indptr, np.int64), array(weights), np.asarray(shares))
    return torch.from_numpy(shares)


def sample_weighted(
    indptr: Tensor, indices: Tensor, shares: Tensor, rows: Tensor, fanout: int, key: int | Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    spans, offsets, _ = _count(array(indptr, np.int64), array(rows, np.int32), fanout)
    edges = int(offsets[-1])
    drawn, positions = array(empty(edges)).view(np.int32), array(empty(2 * edges)).view(np.int64)
    factors = empty(edges)
    _draw_weighted(
        array(indices, np.int32),
        array(shares, np.int32),
        array(rows, np.int32),
        spans,
        offsets,
        np.uint64(int(key)),
        (positions, drawn, array(factors)),
        threads(),
    )
    return torch.from_numpy(offsets), torch.from_numpy(drawn), torch.from_numpy(positions), factors


def relabel(rows: Tensor, indices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    most = len(rows) + len(indices)
    direct = count <= 16 * most  # then a slot for every node is cheaper than hashing
    sizes = most, len(indices), count if direct else 1 << (most * 3 // 2).bit_length()
    nodes, local, slots = (array(empty(size)).view(np.int32) for size in sizes)
    nodes[: len(rows)], slots[:] = array(rows, np.int32), -1
    found = _relabel(len(rows), array(indices, np.int32), slots, direct, nodes, local)
    return torch.from_numpy(nodes[:found]), torch.from_numpy(local)


def take(values: Tensor, indices: Tensor) -> Tensor:
    out = empty(len(indices))
    _take(array(values.view(torch.float32))[None], array(indices, np.int32), array(out), threads())
    return out.view(values.dtype)


def thin(indices: Tensor, views: int, below: int, key: int | Tensor) -> Tensor:
    keep = np.ones((views, len(indices)), np.bool_)
    _thin(keep[1], np.uint32(below), np.uint64(int(key)))
    return torch.from_numpy(keep)


@inner
def _take_part(values: Array, indices: Array, out: Array) -> None:
    for i in range(len(out)):
        prefetch(values, 0, np.uint32(indices[min(i + 96, len(out) - 1)]))
        out[i] = values[0, np.uint32(indices[i])]


@parallel
def _take(values: Array, indices: Array, out: Array, parts: int) -> None:
    size = -(-len(out) // parts)
    for part in prange(parts):
        _take_part(values, indices[part * size :], out[part * size :][:size])


@inner
def _mix(x: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@serial
def _thin(keep: Array, below: np.uint32, key: np.uint64) -> None:
    """Keep an edge unless 24 bits of its hash are `below`. A hash of 32 bits vectorises."""
    start = np.uint32(_mix(~key))
    for edge in range(len(keep)):
        x = np.uint32(start + np.uint32(edge))
        x = np.uint32((x ^ (x >> np.uint32(16))) * np.uint32(0x7FEB352D))
        x = np.uint32((x ^ (x >> np.uint32(15))) * np.uint32(0x846CA68B))
        keep[edge] = np.uint32(x >> np.uint32(8)) >= below


@serial
def _count(indptr: Array, rows: Array, fanout: int) -> tuple[Array, Array, int]:
    """Each row's start and degree, the sample's indptr, and the largest degree that is cut."""
    spans, offsets = np.empty((len(rows), 2), np.int64), np.empty(len(rows) + 1, np.int64)
    offsets[0] = most = 0
    table = indptr[None]
    for i in range(len(rows)):
        prefetch(table, 0, rows[min(i + 48, len(rows) - 1)])
        start = indptr[rows[i]]
        degree = indptr[rows[i] + 1] - start
        size = degree if fanout < 0 else min(degree, fanout)
        spans[i, 0], spans[i, 1], offsets[i + 1] = start, degree, offsets[i] + size
        most = max(most, degree * (size < degree))
    return spans, offsets, most


@inner
def _choose(start: int, degree: int, state: np.uint64, taken: Array, out: Array) -> None:
    """Floyd's algorithm: a uniform subset of `range(start, start + degree)`, one draw an item."""
    for k in range(len(out)):
        top = np.uint64(degree - len(out) + k)
        state += np.uint64(0x9E3779B97F4A7C15)
        pick = (_mix(state) >> np.uint64(32)) * (top + np.uint64(1)) >> np.uint64(32)
        pick += (top - pick) * np.uint64(taken[pick])
        taken[pick] = True
        out[k] = start + np.int64(pick)
    if degree <= 256:
        for k in range(256):  # a few vector stores
            taken[k] = False
    else:
        for position in out:
            taken[np.uint64(position - start)] = False


@inner
def _draw_part(
    indices: Array,
    rows: Array,
    spans: Array,
    offsets: Array,
    key: np.uint64,
    taken: Array,
    positions: Array,
    drawn: Array,
    part: int,
) -> None:
    table = indices[None]
    for first in range(part * _CHUNK, len(rows), len(taken) * _CHUNK):
        last = min(first + _CHUNK, len(rows))
        for i in range(first, last):
            start, degree, out = spans[i, 0], spans[i, 1], positions[offsets[i] : offsets[i + 1]]
            if len(out) < degree:
                _choose(start, degree, _mix(_mix(key) ^ np.uint64(rows[i])), taken[part], out)
            else:
                for k in range(degree):
                    out[k] = start + k
            for position in out:  # read only after the whole chunk is drawn
                prefetch(table, 0, np.uint64(position))
        for edge in range(max(offsets[first], 0), offsets[last]):
            drawn[edge] = indices[np.uint64(positions[edge])]


@parallel
def _draw(
    indices: Array,
    rows: Array,
    spans: Array,
    offsets: Array,
    key: np.uint64,
    taken: Array,
    positions: Array,
    drawn: Array,
) -> None:
    for part in prange(len(taken)):
        _draw_part(indices, rows, spans, offsets, key, taken, positions, drawn, np.int64(part))


@serial
def _accumulate(indptr: Array, weights: Array, shares: Array) -> None:
    for row in range(len(indptr) - 1):
        edges, total, so_far = range(indptr[row], indptr[row + 1]), 0.0, 0.0
        for edge in edges:
            total += weights[edge]
        scale = _WHOLE / total if total else 0.0
        for edge in edges:
            so_far += weights[edge]
            shares[edge] = np.int32(so_far * scale + 0.5)


@inner
def _search(shares: Array, start: int, degree: int, offset: int, out: Array) -> None:
    """For each k, the first entry whose share is past (k · whole + offset) ÷ len(out).

    The binary searches advance together, so that their reads overlap.
    """
    fanout = len(out)
    for k in range(fanout):
        out[k] = start
    while degree > 1:
        half = degree >> 1
        for k in range(fanout):
            reached = np.int64(shares[np.uint64(out[k] + half - 1)]) * fanout
            out[k] += half * (reached <= k * _WHOLE + offset)
        degree -= half


@inner
def _draw_weighted_chunk(
    indices: Array,
    shares: Array,
    rows: Array,
    spans: Array,
    offsets: Array,
    key: np.uint64,
    results: tuple[Array, Array, Array],
    first: int,
) -> None:
    (positions, drawn, factors), last = results, min(first + _CHUNK, len(rows))
    table, share_table = indices[None], shares[None]
    for i in range(first, last):
        ahead = min(i + 4, len(rows) - 1)
        for k in range(0, min(spans[ahead, 1], _MOST_PREFETCHED) + 15, 16):
            prefetch(share_table, 0, np.uint64(spans[ahead, 0] + k))
        start, degree = spans[i, 0], spans[i, 1]
        out, own = positions[offsets[i] : offsets[i + 1]], factors[offsets[i] : offsets[i + 1]]
        if len(out) < degree:
            offset = np.int64(_mix(_mix(key) ^ np.uint64(rows[i])) >> np.uint64(34))
            _search(shares, start, degree, offset, out)
            any_weight = np.float32(shares[start + degree - 1] > 0)
            for k in range(len(out)):
                own[k] = any_weight
        else:
            before, scale = np.int32(0), np.float32(degree / _WHOLE)
            for k in range(degree):
                share = shares[np.uint64(start + k)]
                out[k], own[k], before = start + k, np.float32(share - before) * scale, share
        for position in out:  # read only after the whole chunk is drawn
            prefetch(table, 0, np.uint64(position))
    for edge in range(max(offsets[first], 0), offsets[last]):
        drawn[edge] = indices[np.uint64(positions[edge])]


@parallel
def _draw_weighted(
    indices: Array,
    shares: Array,
    rows: Array,
    spans: Array,
    offsets: Array,
    key: np.uint64,
    results: tuple[Array, Array, Array],
    parts: int,
) -> None:
    positions, drawn, factors = results  # a parallel loop cannot be handed a tuple of arrays
    for part in prange(parts):
        for first in range(np.int64(part) * _CHUNK, len(rows), parts * _CHUNK):
            out = positions, drawn, factors
            _draw_weighted_chunk(indices, shares, rows, spans, offsets, key, out, first)


@inner
def _slot(node: int, slots: Array, nodes: Array) -> np.int64:
    """Where a hash table with linear probing has this node, or would put it."""
    mask = len(slots) - 1
    slot = (np.int64(node) * 0x9E3779B1 >> 8) & mask
    while slots[slot] >= 0 and nodes[slots[slot]] != node:
        slot = (slot + 1) & mask
    return slot


@serial
def _relabel(
    known: int, indices: Array, slots: Array, direct: bool, nodes: Array, local: Array
) -> int:
    """Number nodes through `slots`, which point into `nodes`: with `direct`, one for each node."""
    for i in range(known - 1, -1, -1):  # so that a repeated row keeps its first place
        slots[np.int64(nodes[i]) if direct else _slot(nodes[i], slots, nodes)] = i
    count, table = known, slots[None]
    for i, node in enumerate(indices):
        prefetch(table, 0, np.uint32(indices[min(i + 48, len(indices) - 1)] * direct))
        slot = np.uint64(node) if direct else np.uint64(_slot(node, slots, nodes))
        new = slots[slot] < 0
        local[i] = slots[slot] = slots[slot] + new * (count + 1)  # no branch to mispredict
        nodes[count] = node
        count += new
    return count
