"""A model in service: one newcomer against a Pokec-scale store, and reasons in bulk."""

from dataclasses import replace

import numpy as np
import pytest

import dgl_fair


def as_table(graph):
    """The same graph as `read_graph` gives it of a table with ids and named columns."""
    names = dict.fromkeys((f"x{column}" for column in range(graph.features.shape[1])), "number")
    return replace(graph, schema=replace(graph.schema, id="id", features=names))


@pytest.mark.parametrize("friends", ["anyone", "popular"])
def test_one_newcomer_with_25_links(benchmark, generated, tmp_path, friends):
    """Each request is new. Popular friends are the ends of random links, like real ones."""
    as_table(generated()).save(tmp_path / "store")
    graph, random = dgl_fair.open_graph(tmp_path / "store"), np.random.default_rng(0)
    score = dgl_fair.FairNodeClassifier(epochs=1).fit(as_table(generated(20_000))).scorer(graph)

    def request():
        row = dict(zip(graph.schema.features, random.normal(size=64).tolist(), strict=True))
        others = random.choice(graph.ids if friends == "anyone" else graph.indices, 25).tolist()
        return ([row | {"id": -1}], [(-1, other) for other in others]), {}

    benchmark.group = "one_newcomer_with_25_links"
    benchmark.pedantic(score, setup=request, rounds=500, warmup_rounds=20)


def test_500_sets_of_reasons_on_credit(timed):
    graph = dgl_fair.load_dataset("credit")
    model = dgl_fair.FairNodeClassifier().fit(graph.split()[0])
    ids = np.random.default_rng(0).choice(graph.num_nodes, 500, replace=False)
    timed(lambda: model.reasons(graph, only=ids), rounds=3)
