"""How many of a graph's people a model was trained on, without keeping who they were.

Each training row is hashed to a bucket and a sign, and only each bucket's sum of signs is kept: a
count sketch (Charikar et al., 2002). A row that was in training agrees with its bucket's sum a
little more often than not. That shows over hundreds of rows, and is lost in the noise for one.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.graph import Graph
from ..graph.schema import TRAIN, VALIDATION
from .plain import Columns, plain_inputs

Hashes = NDArray[np.uint64]

_PEOPLE_PER_BUCKET = 10  # at least, so that the others hide each one
_MOST_BUCKETS = 1024
_MOST_CATEGORY_COLUMNS = 8  # text is slow to encode, and a few columns tell people apart
_DISTINCT = 0.95  # where fewer rows than this are unlike any other, the id is hashed too
_STANDARD_ERRORS = 3  # an overlap nearer to chance than this counts as none
_CHUNK_CELLS = 1 << 22


def sketch(graph: Graph, columns: Columns) -> dict[str, Any]:
    """The sketch of the nodes that training on `graph` uses, as JSON would hold it."""
    rows = graph.target_rows
    if graph.roles is not None:
        rows = rows[np.isin(graph.roles[rows], (TRAIN, VALIDATION))]
    hashes = _row_hashes(graph, columns, rows)
    distinct, repeats = np.unique(hashes, return_counts=True)
    with_ids = bool((repeats == 1).sum() < _DISTINCT * len(rows))
    if with_ids:
        distinct = _distinct(_with_ids(hashes, graph.ids[rows]))
    size = min(len(distinct) // _PEOPLE_PER_BUCKET, _MOST_BUCKETS)
    sums = np.bincount(*_buckets_and_signs(distinct, size), size) if size else np.empty(0)
    return {"people": len(rows), "with_ids": with_ids, "sums": sums.astype(int).tolist()}


def overlap(stored: dict[str, Any], graph: Graph, columns: Columns) -> float:
    """The fraction of the graph's targets that are in a `sketch`; 0 if chance explains it."""
    sums, rows = np.array(stored["sums"], float), graph.target_rows
    if not sums.any():
        return 0.0
    hashes, alike = _row_hashes(graph, columns, rows), 0.0
    if stored["with_ids"]:
        # A new person may have a trained one's id, and by this chance the same row too.
        alike = float(((np.unique(hashes, return_counts=True)[1] / len(rows)) ** 2).sum())
        hashes = _with_ids(hashes, graph.ids[rows])
    buckets, signs = _buckets_and_signs(_distinct(hashes), len(sums))
    of_a_member = sums @ sums / stored["people"]  # the mean agreement of a row that is in it
    found = (signs * sums[buckets]).mean() / of_a_member
    error = np.sqrt((sums**2).mean() / len(signs)) / of_a_member
    if alike == 1 or found - _STANDARD_ERRORS * error <= alike:
        return 0.0
    return float(min((found - alike) / (1 - alike), 1))


def _row_hashes(graph: Graph, columns: Columns, rows: NDArray[Any]) -> Hashes:
    if columns is not None:
        categories = [column["name"] for column in columns if "categories" in column]
        skipped = set(categories[_MOST_CATEGORY_COLUMNS:])
        columns = [column for column in columns if column["name"] not in skipped]
    hashes = np.empty(len(rows), np.uint64)
    step = max(_CHUNK_CELLS // (graph.features.shape[1] + 1), 1 << 12)
    for start in range(0, len(rows), step):
        bits = plain_inputs(graph, columns, rows[start : start + step]).view(np.uint32)
        factors = _mixed(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))
        hashes[start : start + step] = np.einsum("ij,j->i", bits, factors)
    return _mixed(hashes)


def _distinct(hashes: Hashes) -> Hashes:
    """Asked for counts, NumPy sorts, which is far faster for millions than its hash table."""
    return np.unique_counts(hashes).values


def _with_ids(hashes: Hashes, ids: Any) -> Hashes:
    ids = np.asarray(ids)
    if ids.dtype.kind not in "iu":
        ids = np.array([zlib.crc32(str(name).encode()) for name in ids])
    return _mixed(hashes + _mixed(ids.astype(np.uint64)))


def _buckets_and_signs(hashes: Hashes, size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    return (hashes >> 1).astype(np.int64) % size, np.where(hashes & 1, 1, -1)


def _mixed(values: Hashes) -> Hashes:
    """SplitMix64's finaliser. A library's hash may change between versions, and this is stored."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
