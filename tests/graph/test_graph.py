from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.spatial.distance import cdist

import dgl_fair
from dgl_fair import Graph, InputError
from dgl_fair.graph.similarity import similar_pairs
from tests.helpers import edge_set, frames, read


@pytest.fixture
def dgl():
    return pytest.importorskip("dgl")


def test_an_inductive_split_is_disjoint_stratified_and_seeded(small):
    train, test = small.split(0.3, seed=4)
    assert sorted([*train.ids, *test.ids]) == list(range(600))
    for side in (train, test):
        inside = {(a, b) for a, b in edge_set(small) if a in side.ids and b in side.ids}
        assert {(side.ids[a], side.ids[b]) for a, b in edge_set(side)} == inside
        assert (side.features == small.features[side.ids]).all()
    strata = [np.bincount(2 * g.labels + g.groups) for g in (small, test)]
    assert np.abs(0.3 * strata[0] - strata[1]).max() <= 1
    assert small.split(0.3, seed=4)[1].digest == test.digest != small.split(0.3)[1].digest


def test_attached_and_transductive_splits(small):
    train, test = small.split(kind="attached")
    assert (train.num_nodes, test.num_edges) == (300, small.num_edges)
    assert not set(train.ids) & set(test.targets)
    train, test = small.split(kind="transductive")
    assert train.num_edges == small.num_edges
    assert (train.labels[test.targets] == -1).all()


def test_a_split_column_decides():
    people, links = frames()
    people = people.with_columns(part=pl.Series(["Train", "val", "test", "test"] * 50))
    graph = read(people, links, split_column="part")
    assert "part" not in graph.schema.features
    assert graph.split()[1].ids.equals(people.filter(part="test")["id"])


def test_to_dgl_and_back_shares_the_features(small, dgl):
    back = Graph.from_dgl(small.to_dgl(), features="x", label="y", sensitive="s")
    assert np.shares_memory(back.features, small.features)
    assert back.digest == small.digest


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("x", [0, np.nan, 1], "nan at node 1"),
        ("y", [0, 0.5, 1], "whole number"),
        ("z", [0] * 3, "no ndata"),
    ],
)
def test_bad_dgl_graphs(dgl, key, values, message):
    g = dgl.rand_graph(3, 2)
    g.ndata.update({"x": torch.ones(3), key: torch.tensor(values)})
    with pytest.raises(InputError, match=message):
        Graph.from_dgl(g, features="x", label="y")


@pytest.mark.parametrize("index", [-1, 600])
def test_indices_are_checked_before_a_kernel_reads_through_them(small, index):
    with pytest.raises(InputError, match="outside 0 to 599"):
        replace(small, indices=np.append(small.indices[1:], np.int32(index)))


def test_the_generator_is_seeded_heavy_tailed_homophilous_and_biased():
    graph = dgl_fair.generate_graph(20_000, seed=3)
    assert graph.digest == dgl_fair.generate_graph(20_000, seed=3).digest
    degrees = np.diff(graph.indptr)
    assert 12 <= np.median(degrees) <= 16
    assert degrees.max() > 20 * degrees.mean()
    assert (graph.groups[graph.indices] == np.repeat(graph.groups, degrees)).mean() > 0.75
    assert graph.labels[graph.groups == 0].mean() - graph.labels[graph.groups == 1].mean() > 0.2


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_similarity_edges_follow_the_dense_rule(threshold):
    points = np.random.default_rng(0).integers(6, size=(300, 3)).astype(float)  # with ties
    similarity = 1 / (1 + cdist(points, points)) * (1 - np.eye(300))
    wanted = np.nonzero(similarity > threshold * similarity.max(1, keepdims=True))
    assert set(zip(*similar_pairs(points, threshold), strict=True)) == set(
        zip(*wanted, strict=True)
    )


def test_similarity_edges_ignore_the_group_and_the_other_side():
    people, _ = frames()
    graph = read(people, None, similarity=0.9)
    shuffled = people.with_columns(pl.col("group").shuffle(0))
    assert edge_set(read(shuffled, None, similarity=0.9)) == edge_set(graph)
    test = graph.split()[1]
    alone = dgl_fair.read_graph(
        people.filter(pl.col("id").is_in(list(test.ids))), schema=graph.schema
    )
    assert edge_set(test) == edge_set(alone)


@pytest.mark.parametrize("kind", ["inductive", "attached", "transductive"])
def test_to_dgl_encodes_both_sides_by_the_training_side(kind, dgl):
    people = pl.DataFrame(
        {
            "id": range(100),
            "city": ["a"] * 30 + ["b"] * 20 + ["a"] * 10 + ["b"] * 30 + ["c"] * 10,
            "income": [1.0, 3.0] * 25 + [10.0] * 50,
            "label": [0, 1] * 50,
            "group": [0, 0, 1, 1] * 25,
            "side": ["train"] * 50 + ["test"] * 50,
        }
    )
    links = pl.DataFrame({"source": [0, 50], "target": [1, 51]})
    whole = read(people, links, split_column="side")
    columns = (people["city"] == "a", 0.6), (people["city"] == "b", 0.4), (people["income"], 2)
    wanted = np.stack([cells.to_numpy() - mean for cells, mean in columns], axis=1)
    train, test = whole.split(kind=kind)
    for side, g in (
        (train, train.to_dgl()),
        (test, test.to_dgl()),
        (whole, whole.to_dgl(like=train)),
    ):
        np.testing.assert_allclose(g.ndata["x"], wanted[np.asarray(side.ids)], atol=1e-6)


def test_aligning_keeps_each_groups_values_beside_it(small):
    def schema(*values):
        groups, values = [" & ".join(pair) for pair in values], [list(pair) for pair in values]
        return replace(small.schema, sensitive=["sex", "team"], groups=groups, group_values=values)

    graph = replace(small, schema=schema(("f", "R & D"), ("M", "Sales")))
    aligned = graph.aligned(schema(("M", "Sales"), ("F", "Sales")))
    assert aligned.schema.attributes == {
        "sex": ["M", "F", "F"],
        "team": ["Sales", "Sales", "R & D"],
    }
    assert (aligned.groups == np.array([2, 0])[small.groups]).all()
