"""Edges between similar rows, by the rule of the NIFTY paper, without an n × n matrix."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..errors import InputError
from .columns import encode_columns, fit_columns
from .csc import CSC, to_csc

MAX_EDGES = 200_000_000
_ROWS = 4096


def similar_pairs(points: NDArray[Any], threshold: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each (u, v ≠ u) with sim(u, v) > threshold · u's best, where sim = 1 ÷ (1 + distance)."""
    if not 0 < threshold < 1:
        raise InputError(f"The similarity threshold must lie between 0 and 1, not {threshold}.")
    tree = KDTree(points)
    nearest = tree.query(points, k=[2], workers=-1)[0][:, 0]
    reach = (1 + nearest) / threshold - 1 + 1e-9
    step = max(len(points) // 200, 1)
    sampled = tree.query_ball_point(points[::step], reach[::step], return_length=True, workers=-1)
    if sampled.mean() * len(points) > MAX_EDGES:
        raise InputError(
            f"A similarity of {threshold} gives about {sampled.mean() * len(points):,.0f} edges, "
            f"and the limit is {MAX_EDGES:,}. Raise it, or add columns that tell the rows apart."
        )
    pairs = []
    for start in range(0, len(points), _ROWS):
        rows = slice(start, start + _ROWS)
        found = tree.query_ball_point(points[rows], reach[rows], workers=-1)
        u = np.repeat(np.arange(start, start + len(found)), [len(near) for near in found])
        v = np.fromiter(chain.from_iterable(found), np.int64, len(u))
        # The tree's radius is inclusive and rounded, so the rule itself has the last word.
        distance = np.linalg.norm(points[u] - points[v], axis=1)
        linked = (u != v) & (1 / (1 + distance) > threshold * (1 / (1 + nearest[u])))
        pairs.append(np.stack([u[linked], v[linked]]).astype(np.int32))
    sources, targets = np.concatenate(pairs, axis=1)
    return sources, targets


def similarity_graph(features: Any, threshold: float) -> CSC:
    """Undirected edges over the feature columns, each standardised on these rows."""
    points = encode_columns(features, fit_columns(features, center=True)).astype(float)
    deviation = points.std(0)
    points = np.pad(points[:, deviation > 0] / deviation[deviation > 0], ((0, 0), (0, 1)))
    return to_csc([similar_pairs(points, threshold)], len(points), directed=False)
