"""The paths that only large inputs take, against the plain definition."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dgl_fair.graph import similarity
from dgl_fair.graph.csc import to_csc

RANDOM = np.random.default_rng(0)
POINTS = {
    "dense": RANDOM.normal(size=(400, 20)),
    "ties and copies": RANDOM.integers(3, size=(400, 5)).astype(float),
    "far apart": RANDOM.normal(size=(400, 4)) + 1e5 * RANDOM.integers(2, size=(400, 1)),
}


@pytest.mark.parametrize("search", [similarity._TreeSearch, similarity._ProductSearch])
@pytest.mark.parametrize("name", POINTS)
def test_either_search_gives_the_dense_rules_edges(name, search, monkeypatch):
    points, chosen = POINTS[name], search(POINTS[name], 0.8)
    chosen.rows_at_once, chosen.run = 150, 133  # the last run is a single row
    monkeypatch.setattr(similarity, "_faster_search", lambda *_: chosen)
    alike = 1 / (1 + cdist(points, points)) * (1 - np.eye(400))
    wanted = np.argwhere(alike > 0.8 * alike.max(1, keepdims=True))
    found = np.stack(similarity.similar_pairs(points, 0.8), 1)
    assert sorted(found.tolist()) == wanted.tolist()


@pytest.mark.parametrize("nodes", [2**21 - 1, 2**22 - 1, 2**22])
def test_edges_on_both_sides_of_the_largest_graph_with_32_bit_keys(nodes):
    ends = np.hstack(
        [RANDOM.integers(nodes, size=(2, 500)), [[nodes - 1, 0], [nodes - 2, nodes - 1]]]
    )
    indptr, indices = to_csc([tuple(ends)], nodes, directed=True)
    targets = np.searchsorted(indptr, np.arange(len(indices)), side="right") - 1
    assert [*zip(targets, indices, strict=True)] == sorted(zip(ends[1], ends[0], strict=True))
