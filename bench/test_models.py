"""Whole models: a step of each method and penalty, prediction and the audit."""

import dgl
import numpy as np
import pytest
import torch

import dgl_fair
from dgl_fair.benchmark.timing import memory_gauge
from dgl_fair.choices import METHODS
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.options import Options
from dgl_fair.training.run import Fit


def stepping(graph, **options):
    return Fit(
        graph, Options.resolve(**options | {"epochs": 10**6}), ProcessGroup()
    ).training.advance


@pytest.mark.parametrize(
    "side", [*METHODS, "penalty=mean", "penalty=wasserstein", "precision=bfloat16"]
)
def test_step(timed, generated, side):
    name, _, value = side.rpartition("=")
    timed(stepping(generated(200_000), **{name or "method": value}))


@pytest.mark.parametrize("side", [2, 4, 16])
def test_step_by_groups(timed, side):
    timed(stepping(dgl_fair.generate_graph(200_000, features=64, shares=(1,) * side)))


@pytest.mark.parametrize("side", ["ours", "dgl"])
def test_prediction(timed, benchmark, generated, side):
    """DGL is fastest on the whole graph at once. PyG's way would copy a row for each edge."""
    graph, model = generated(), dgl_fair.FairNodeClassifier(epochs=0).fit(generated(1000))
    g, head = graph.to_dgl(), torch.nn.Linear(128, 2)
    first, second = (dgl.nn.SAGEConv(width, 128, "mean") for width in (64, 128))

    @torch.inference_mode()
    def theirs():
        return head(second(g, first(g, g.ndata["x"]).relu_()).relu_()).softmax(1)

    peak = memory_gauge()
    timed(theirs if side == "dgl" else lambda: model.predict(graph), rounds=3)
    benchmark.extra_info["peak_bytes"] = peak()


def test_predicting_1000_nodes_of_a_store(timed, generated, tmp_path):
    generated().save(tmp_path / "store")
    graph, random = dgl_fair.open_graph(tmp_path / "store"), np.random.default_rng(0)
    model = dgl_fair.FairNodeClassifier(epochs=0).fit(generated(1000))
    timed(lambda: model.predict(graph, only=random.integers(graph.num_nodes, size=1000)), rounds=3)


@pytest.mark.parametrize("nodes", [1000, 200_000])
def test_audit(timed, generated, nodes):
    model = dgl_fair.FairNodeClassifier(epochs=5).fit(generated(1000))
    timed(lambda: model.evaluate(generated(nodes)), rounds=2)
