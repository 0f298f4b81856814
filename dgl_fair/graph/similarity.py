"""Edges between similar rows, by the rule of the NIFTY paper, without an n × n matrix.

A search finds a few candidates for each row, and the rule itself then picks among them. So the
edges do not depend on which search is used.
"""

import time
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..errors import InputError
from ..kernels.cpu.least_product import least_products
from .columns import encode_columns, fit_columns
from .csc import CSC, to_csc

Array = NDArray[Any]
Pairs = tuple[Array, Array]
MAX_EDGES = 200_000_000
_TRIAL_ROWS = 200  # on which the tree is timed, and the number of edges is foreseen
_QUICK_SECONDS = 0.5  # a tree that is done so soon needs no rival
#: A new table needs a quarter of the training table's rows, or else this many.
_ENOUGH_ROWS = 1000
_FEWEST_ROWS = 20  # for a model that does not say how large its training table was


def similarity_graph(features: Any, threshold: float) -> CSC:
    """Undirected edges over a frame's columns, each standardised on these rows."""
    if not features.width:
        raise InputError("--similarity needs a feature column, by which rows can be similar.")
    points = encode_columns(features, fit_columns(features, center=True)).astype(float)
    deviation = points.std(0)
    points = np.pad(points[:, deviation > 0] / deviation[deviation > 0], ((0, 0), (0, 1)))
    return to_csc([similar_pairs(points, threshold)], len(points), directed=False)


def similar_pairs(points: Array, threshold: float) -> Pairs:
    """Each (u, v ≠ u) with sim(u, v) > threshold · u's best, where sim = 1 ÷ (1 + distance)."""
    if not 0 < threshold < 1:
        raise InputError(f"The similarity threshold must lie between 0 and 1, not {threshold}.")
    rows = np.arange(len(points))
    if len(rows) < 2:
        return rows[:0], rows[:0]
    search = _faster_search(points, threshold)
    pairs = []
    for start in range(0, len(rows), search.rows_at_once):
        u, v = search.candidates(rows[start : start + search.rows_at_once])
        similarity = 1 / (1 + _distances(points, u, v))
        best = np.zeros(search.rows_at_once)
        np.maximum.at(best, u - start, similarity)
        linked = similarity > threshold * best[u - start]
        pairs.append(np.stack([u[linked], v[linked]]).astype(np.int32))
    sources, targets = np.concatenate(pairs, axis=1)
    return sources, targets


def check_enough_rows(rows: int, trained_on: int | None) -> None:
    """Refuse a new table in which the most similar rows are far less so than in training."""
    needed = min(trained_on // 4, _ENOUGH_ROWS) if trained_on else _FEWEST_ROWS
    if rows < needed:
        raise InputError(
            f"The model links each row to its most similar rows, and among {rows:,} these would "
            f"be too unlike it: it needs at least {needed:,}. Add the rows to a larger table, such "
            "as the training table, and score them alone with --only (only= in Python)."
        )


def _distances(points: Array, u: Array, v: Array) -> Array:
    """Between the rows of each pair, a few at a time, as their differences would fill memory."""
    distances, size = np.empty(len(u)), max((1 << 15) // points.shape[1], 1)
    for start in range(0, len(u), size):
        some = slice(start, start + size)
        distances[some] = np.linalg.norm(points[u[some]] - points[v[some]], axis=1)
    return distances


def _reach(nearest: Array, threshold: float) -> Array:
    """A distance within which all of a row's neighbours lie, even after rounding."""
    return ((1 + nearest) / threshold - 1) * (1 + 1e-9) + 1e-9


class _TreeSearch:
    """A k-d tree, which is fast where the rows vary in few directions."""

    rows_at_once = 4096

    def __init__(self, points: Array, threshold: float) -> None:
        self._tree, self._threshold = KDTree(points), threshold

    def candidates(self, rows: Array) -> Pairs:
        found = self.within_reach(rows)
        u = np.repeat(rows, [len(near) for near in found])
        v = np.fromiter(chain.from_iterable(found), np.int64, len(u))
        return u[u != v], v[u != v]

    def within_reach(self, rows: Array, *, count: bool = False) -> Any:
        points = self._tree.data[rows]
        nearest = self._tree.query(points, k=[2], workers=-1)[0][:, 0]
        reach = _reach(nearest, self._threshold)
        return self._tree.query_ball_point(points, reach, return_length=count, workers=-1)


class _ProductSearch:
    """All distances by float32 matrix products, from |u - v|² = |u|² + |v|² - 2 u·v.

    The squares are shrunk by more than rounding can add, so that no distance is overstated.
    Of a row's distances to each run of other rows, only the least is kept, so that they never
    leave the cache. The few runs that hold its neighbours are then measured again.
    """

    rows_at_once = 2048
    run = 384

    def __init__(self, points: Array, threshold: float) -> None:
        self._points, self._threshold = points, threshold
        centered = points - points.mean(0)
        rounding = 4 * (points.shape[1] + 4) * float(np.finfo(np.float32).eps)
        self._squares = (1 - rounding) * np.square(centered).sum(1)
        self._left = np.column_stack([-2 * centered, np.ones(len(points))]).astype(np.float32)
        self._right = np.column_stack([centered, self._squares]).astype(np.float32)

    def candidates(self, rows: Array) -> Pairs:
        """For consecutive `rows`."""
        least = least_products(self._left[rows], self._right, int(rows[0]), self.run)
        nearest, best_run = np.empty_like(rows), least.argmin(0)
        for run in np.unique(best_run):
            inside = best_run == run
            nearest[inside] = run * self.run + self._products(rows[inside], run).argmin(1)
        near = _distances(self._points, rows, nearest)
        limit = np.square(_reach(near, self._threshold)) - self._squares[rows]
        limit = np.nextafter(limit.astype(np.float32), np.inf)
        pairs = []
        for run, inside in enumerate(least <= limit):
            products = self._products(rows[inside], run)
            place, v = np.divmod(np.flatnonzero(products <= limit[inside, None]), products.shape[1])
            pairs.append((rows[inside][place], run * self.run + v))
        sources, targets = np.concatenate(pairs, axis=1)
        return sources, targets

    def _products(self, rows: Array, run: int) -> Array:
        """distance² less |u|², to each row of one run. A row is infinitely far from itself."""
        start = run * self.run
        products = self._left[rows] @ self._right[start : start + self.run].T
        itself = np.flatnonzero(rows // self.run == run)
        products[itself, rows[itself] - start] = np.inf
        return products


def _faster_search(points: Array, threshold: float) -> _TreeSearch | _ProductSearch:
    """The search that is faster on a few rows, unless those foretell too many edges."""
    tree = _TreeSearch(points, threshold)
    trial = np.arange(0, len(points), max(len(points) // _TRIAL_ROWS, 1))
    start = time.perf_counter()
    edges = tree.within_reach(trial, count=True).mean() * len(points)
    tree_seconds = (time.perf_counter() - start) / len(trial)
    if edges > MAX_EDGES:
        raise InputError(
            f"A similarity of {threshold} gives about {edges:,.0f} edges, and the limit is "
            f"{MAX_EDGES:,}. Raise it, or add columns that tell the rows apart."
        )
    if tree_seconds * len(points) < _QUICK_SECONDS:
        return tree
    products = _ProductSearch(points, threshold)
    trial = np.arange(min(products.rows_at_once, len(points)))
    products.candidates(trial[:1])  # this may compile a loop
    start = time.perf_counter()
    products.candidates(trial)
    return products if (time.perf_counter() - start) / len(trial) < tree_seconds else tree
