from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import logit

import dgl_fair
from dgl_fair.choices import BACKBONES
from dgl_fair.model.attribution import Attributor
from dgl_fair.model.baseline import borderline
from dgl_fair.model.inputs import structure
from dgl_fair.nn.layer import Table
from tests.helpers import ROLES, brief, cli, frames, read

PEOPLE, LINKS = frames(300)
GRAPH = read(PEOPLE, LINKS)


@pytest.fixture(scope="module")
def model():
    return brief(GRAPH, epochs=80, hidden=16, method="plain", threshold=0.7)


def test_reasons_name_the_cause_and_point_to_the_side_that_a_person_is_on(model):
    reasons, scores = model.reasons(GRAPH, top=2), model.predict(GRAPH)
    assert reasons.columns == ["id", "rank", "column", "effect"]
    assert reasons.filter(rank=1)["id"].equals(scores["id"])
    assert reasons["rank"].max() == 2
    both = reasons.join(scores, on="id").join(PEOPLE, on="id")
    assert ((both["effect"] > 0) == (both["prediction"] == "yes")).all()
    assert both.select(pl.col("effect").abs().diff().over("id") <= 0).to_series().all()
    assert set(both.filter(pl.col("income") < 2000, rank=1)["column"]) == {"income"}


def test_reasons_are_the_same_whoever_else_is_explained(model):
    ids = ["p200", "p007", "p200"]
    found = model.reasons(GRAPH, only=ids, top=1, parts=True)
    assert found["id"].to_list() == ids
    for name, _, column, effect, own, neighbors in found.rows():
        with torch.inference_mode():
            wanted = model.explain(GRAPH, name).columns.filter(column=column).row(0)[1:]
        assert (own, neighbors, effect) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("stored", [True, False])
def test_the_baseline_scores_the_threshold_and_the_text_shows_both(model, stored, monkeypatch):
    if not stored:  # as in a model of format version 1
        monkeypatch.delitem(model.model.profile, "borderline")
    found = model.explain(GRAPH, PEOPLE["id"][PEOPLE["income"].arg_min()])
    assert found.baseline == pytest.approx(logit(0.7), abs=1e-3)
    assert "below the threshold of 0.700" in repr(found)
    assert "who scores 0.700" in repr(found)


def test_the_baseline_is_like_the_people_at_the_threshold_and_shows_no_hub(model):
    margins = torch.linspace(-2, 8, 1000)
    logits = torch.stack([0 * margins, margins + logit(0.7)], dim=1)
    star = replace(
        dgl_fair.generate_graph(1000, features=2),
        indptr=np.arange(1001),
        indices=np.zeros(1000, np.int32),
    )
    table, decision = Table(margins[None, :, None] + 5), model.model.decision
    found = borderline(structure(star), table, torch.arange(1000), logits, decision)
    assert found == {"own": [pytest.approx(5, abs=0.01)]}


@pytest.mark.parametrize("backbone", BACKBONES)
def test_effects_are_the_integrated_gradients_and_add_up(small, backbone):
    graph = small.subgraph(np.arange(150)).only(range(40))
    model = brief(small, backbone=backbone, epochs=50, inputs="plain").model
    attributor, given = Attributor(model), model.surroundings(replace(graph, targets=None))
    found = next(attributor(graph))
    logits = model.logits(given)[: len(found.own)]
    total = found.baseline + (found.own + found.neighbors).sum(1)
    np.testing.assert_allclose(total, logits[:, 1] - logits[:, 0], atol=1e-4)

    node = int(np.diff(graph.indptr)[: len(total)].argmax())
    start = attributor._baseline(1, 0)[0][(torch.arange(150) != node).long()]
    path = given.table.dense() - start
    views = (start + torch.linspace(0, 1, 300)[:, None, None] * path).requires_grad_()
    out = model.decision.logits(model.network(given.blocks, Table(views), 150).embedding[:, node])
    wanted = (torch.autograd.grad((out[:, 1] - out[:, 0]).mean(), views)[0].sum(0) * path)[0]
    assert wanted.sum(0).abs().max() > 0.1
    np.testing.assert_allclose(found.own[node, :8], wanted[node], atol=0.03)
    np.testing.assert_allclose(found.neighbors[node, :8], wanted.sum(0) - wanted[node], atol=0.03)


def test_with_three_classes_reasons_are_for_the_winner_against_the_runner_up(small):
    x = small.features[:, -3:]
    graph = dgl_fair.Graph.from_arrays(x, [], label=x.argmax(1))
    model, clear = brief(graph, epochs=60, method="plain"), x.max(1) > 1.5
    first = model.reasons(graph, only=clear, top=1)
    assert (first["effect"] > 0).all()
    assert (first["column"].str.tail(1).cast(int) == x.argmax(1)[clear]).mean() > 0.8
    assert "runner-up" in repr(model.explain(graph, 0))


def test_the_command_writes_reasons_and_replaces_only_reasons(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("run")
    PEOPLE.write_csv("n.csv"), LINKS.write_csv("e.csv"), PEOPLE[5:9, ["id"]].write_csv("ids.csv")
    command = ["explain", "run", "--nodes", "n.csv", "--edges", "e.csv", *ROLES[:2]]
    for _ in range(2):
        said = cli(*command, "--only", "ids.csv", "--out", "why.parquet", "--top", 2).stderr
    assert "reasons for 4 scores" in said
    assert "threshold of 0.700" in said
    assert pl.read_parquet("why.parquet").equals(
        model.reasons(GRAPH, only=PEOPLE[5:9, "id"], top=2)
    )
    model.predict(GRAPH).write_csv("scores.csv")
    assert "not a file of reasons" in cli(*command, "--out", "scores.csv", status=1).stderr
    assert "--out FILE" in cli(*command, "--only", "ids.csv", status=2).stderr
