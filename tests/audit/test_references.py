from dataclasses import replace

import numpy as np
import pytest

from dgl_fair.audit import references
from dgl_fair.audit.neighbors import own_and_neighbors
from tests.audit.helpers import applicants, page_of
from tests.helpers import brief, read

TABLE, LINKS = applicants(2000)


def figures(model, test, train):
    return model.evaluate(test, training=train, thorough=False)["references"]


def test_neighbours_means_are_those_of_a_loop(small):
    rows = np.array([5, 0, 5, 599])
    found = own_and_neighbors(small, None, rows, np.array([1, 3]))
    for row, values in zip(rows, found, strict=True):
        around = small.features[small.indices[small.indptr[row] : small.indptr[row + 1]]]
        wanted = [*small.features[row, [1, 3]], *around.mean(0)[[1, 3]]]
        assert values == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("width", [3, 150])
def test_the_trees_see_the_neighbours_also_of_a_wide_table(small, width):
    features = np.random.default_rng(0).normal(size=(600, width)).astype(np.float32)
    means = own_and_neighbors(replace(small, features=features), None, np.arange(600))[:, -1]
    graph = replace(small, features=features, labels=(means > 0).astype(np.int32))
    train, test = graph.split(kind="transductive")
    assert figures(brief(train), test, train)["trees"]["auroc"] > 0.95


def test_references_use_the_models_operating_point(tmp_path):
    train, test = read(TABLE, LINKS).split()
    report = brief(train, positive_rate=0.1, epochs=10).evaluate(test, training=train)
    rates = [report["references"][name]["positive_rate"] for name in ("trees", "plain")]
    assert rates == pytest.approx([0.1, 0.1], abs=0.04)
    assert "the top 10.0%" in page_of(report, tmp_path)


def test_labels_outside_training_and_validation_never_reach_them():
    graph, roles = read(TABLE, LINKS), np.array([0, 1, 2, 2, -1], np.int32)[np.arange(2000) % 5]
    withheld = (roles == 2) | (roles < 0)
    model, test = brief(replace(graph, roles=roles)), read(*applicants(500, seed=1))
    found = [
        figures(
            model, test, replace(graph, roles=roles, labels=np.where(withheld, label, graph.labels))
        )
        for label in np.int32([0, 1])
    ]
    assert found[0] == found[1]


def test_a_class_with_one_node_survives_the_thinning_of_labels(monkeypatch):
    monkeypatch.setattr(references, "MOST_LABELS", 300)
    graph = read(TABLE, LINKS)
    rare = np.where(np.arange(2000) == 7, np.int32(2), graph.labels)
    graph = replace(graph, labels=rare, schema=replace(graph.schema, classes=[0, 1, 2]))
    assert figures(brief(graph), graph, graph)["trees"]["auroc"] > 0.85
