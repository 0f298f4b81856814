"""Inner loops of `kernels.sample`, which draw the very numbers that the CPU loops do."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .runtime import Value, dense, span, tile

_BLOCK = 1024


def sample(
    indptr: Tensor, indices: Tensor, rows: Tensor, fanout: int, key: int | Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    if fanout < 0:
        raise ValueError("Keeping every neighbour has no fixed shape. Sample on the host.")
    offsets, drawn, positions = _padded_sample(indptr, rows, fanout)
    slots = tile(fanout, 1 << 20)
    each = max(_BLOCK // slots, 1)
    if len(drawn) and len(indices):
        _draw[(triton.cdiv(len(rows), each),)](
            indptr,
            indices,
            dense(rows),
            offsets,
            _on_device(key, rows),
            drawn,
            positions,
            len(rows),
            fanout,
            ROWS=each,
            SLOTS=slots,
        )
    return offsets, drawn, positions


def sample_weighted(
    indptr: Tensor, indices: Tensor, shares: Tensor, rows: Tensor, fanout: int, key: int | Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    offsets, drawn, positions = _padded_sample(indptr, rows, fanout)
    factors = torch.zeros_like(drawn, dtype=torch.float32)
    slots = tile(fanout, 1 << 20)
    each = max(_BLOCK // slots, 1)
    if len(drawn) and len(indices):
        _draw_weighted[(triton.cdiv(len(rows), each),)](
            indptr,
            indices,
            shares,
            dense(rows),
            offsets,
            _on_device(key, rows),
            drawn,
            positions,
            factors,
            len(rows),
            fanout,
            ROWS=each,
            SLOTS=slots,
        )
    return offsets, drawn, positions, factors


def _padded_sample(indptr: Tensor, rows: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
    """A sample's offsets, and its indices and positions as yet all padding."""
    sizes = (indptr.index_select(0, rows + 1) - indptr.index_select(0, rows)).clamp_(max=fanout)
    offsets = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    return offsets, rows[:1].repeat(len(rows) * fanout), offsets.new_zeros(len(rows) * fanout)


def relabel(rows: Tensor, indices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each node claims the first place where it stands, and the claims are then counted."""
    both, known = torch.cat([rows, indices]), len(rows)
    grid, first = (triton.cdiv(len(both), _BLOCK),), both.new_full((count,), len(both))
    _claim[grid](both, first, len(both), BLOCK=_BLOCK)
    places, own = first.index_select(0, both), torch.arange(len(both), device=rows.device)
    ranks = ((places == own) | (own < known)).cumsum(0, dtype=torch.int32)
    nodes, local = rows[:1].repeat(min(len(both), count + known)), torch.empty_like(both)
    _number[grid](both, places, ranks, nodes, local, len(both), known, BLOCK=_BLOCK)
    return nodes, local[known:]


def take(values: Tensor, indices: Tensor) -> Tensor:
    return values.index_select(0, indices)


def thin(indices: Tensor, views: int, below: int, key: int | Tensor) -> Tensor:
    keep = torch.ones(views, len(indices), dtype=torch.bool, device=indices.device)
    if edges := len(indices):
        _thin[(triton.cdiv(edges, _BLOCK),)](
            keep, _on_device(key, indices), edges, below, BLOCK=_BLOCK
        )
    return keep


def _on_device(key: int | Tensor, like: Tensor) -> Tensor:
    return torch.as_tensor(key, dtype=torch.int64, device=like.device)


@triton.jit
def _mix(x: Value) -> Value:
    x = (x ^ (x >> 30)) * tl.full((), 0xBF58476D1CE4E5B9, tl.uint64)
    x = (x ^ (x >> 27)) * tl.full((), 0x94D049BB133111EB, tl.uint64)
    return x ^ (x >> 31)


@triton.jit
def _draw(
    indptr: Value,
    indices: Value,
    rows: Value,
    offsets: Value,
    key: Value,
    drawn: Value,
    positions: Value,
    count: Value,
    fanout: Value,
    ROWS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """Floyd's algorithm, with each row's picks so far held in registers."""
    i, slots = span(tl.program_id(0), ROWS), tl.arange(0, SLOTS)[None, :]
    row = tl.load(rows + i, i < count, 0).to(tl.int64)
    start = tl.load(indptr + row)
    degree = tl.where(i < count, tl.load(indptr + row + 1) - start, 0)
    state = _mix(_mix(tl.load(key).to(tl.uint64)) ^ row.to(tl.uint64))
    picks, k = tl.full((ROWS, SLOTS), -1, tl.int64), 0
    while k < fanout:
        state += tl.full((), 0x9E3779B97F4A7C15, tl.uint64)
        top = tl.maximum(degree - fanout + k, 0)
        pick = ((_mix(state) >> 32) * (top + 1).to(tl.uint64) >> 32).to(tl.int64)
        pick = tl.where(tl.max((picks == pick[:, None]).to(tl.int32), 1) > 0, top, pick)
        picks = tl.where(slots == k, pick[:, None], picks)
        k += 1
    places = start[:, None] + tl.where((degree > fanout)[:, None], picks, slots)
    valid = slots < tl.minimum(degree, fanout)[:, None]
    out = tl.load(offsets + i, i < count, 0)[:, None] + slots
    tl.store(positions + out, places, valid)
    tl.store(drawn + out, tl.load(indices + places, valid, 0), valid)


@triton.jit
def _draw_weighted(
    indptr: Value,
    indices: Value,
    shares: Value,
    rows: Value,
    offsets: Value,
    key: Value,
    drawn: Value,
    positions: Value,
    factors: Value,
    count: Value,
    fanout: Value,
    ROWS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """A binary search of its row's running shares for each slot's point."""
    i, slots = span(tl.program_id(0), ROWS), tl.arange(0, SLOTS)[None, :].to(tl.int64)
    row = tl.load(rows + i, i < count, 0).to(tl.int64)
    start = tl.load(indptr + row)
    degree = tl.where(i < count, tl.load(indptr + row + 1) - start, 0)
    offset = (_mix(_mix(tl.load(key).to(tl.uint64)) ^ row.to(tl.uint64)) >> 34).to(tl.int64)
    points, cut = (slots << 30) + offset[:, None], (degree > fanout)[:, None]
    valid = slots < tl.minimum(degree, fanout)[:, None]
    places = start[:, None] + tl.where(cut, 0, slots)
    left = tl.where(degree > fanout, degree, 1)
    while tl.max(left, 0) > 1:
        half = (left >> 1)[:, None]
        reached = tl.load(shares + places + half - 1, valid & (half > 0), 0).to(tl.int64)
        places += tl.where(reached * fanout <= points, half, 0)
        left -= left >> 1
    share = tl.load(shares + places, valid, 0)
    share -= tl.load(shares + places - 1, valid & (places > start[:, None]), 0)
    whole_row = share.to(tl.float32) * (degree.to(tl.float32) / 1073741824.0)[:, None]
    out = tl.load(offsets + i, i < count, 0)[:, None] + slots
    tl.store(factors + out, tl.where(cut, (share > 0).to(tl.float32), whole_row), valid)
    tl.store(positions + out, places, valid)
    tl.store(drawn + out, tl.load(indices + places, valid, 0), valid)


@triton.jit
def _claim(nodes: Value, first: Value, count: Value, BLOCK: tl.constexpr) -> None:
    i = span(tl.program_id(0), BLOCK)
    node = tl.load(nodes + i, i < count, 0)
    # Padding repeats the first node, and would contend for its slot.
    fresh = (i < count) & ((node != tl.load(nodes)) | (i == 0))
    tl.atomic_min(first + node, i.to(tl.int32), fresh, "relaxed")


@triton.jit
def _number(
    both: Value,
    places: Value,
    ranks: Value,
    nodes: Value,
    local: Value,
    count: Value,
    known: Value,
    BLOCK: tl.constexpr,
) -> None:
    i = span(tl.program_id(0), BLOCK)
    place = tl.where(i < known, i, tl.load(places + i, i < count, 0))
    rank = tl.load(ranks + place) - 1
    tl.store(local + i, rank, i < count)
    tl.store(nodes + rank, tl.load(both + i, i < count, 0), (i < count) & (place == i))


@triton.jit
def _thin(keep: Value, key: Value, edges: Value, below: Value, BLOCK: tl.constexpr) -> None:
    i = span(tl.program_id(0), BLOCK)
    x = _mix((-1 - tl.load(key)).to(tl.uint64)).to(tl.uint32) + i.to(tl.uint32)
    x = (x ^ (x >> 16)) * tl.full((), 0x7FEB352D, tl.uint32)
    x = (x ^ (x >> 15)) * tl.full((), 0x846CA68B, tl.uint32)
    tl.store(keep + edges + i, (x >> 8).to(tl.int32) >= below, i < edges)
