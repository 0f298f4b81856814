from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import dgl_fair
from tests.helpers import brief, frames, read, same_weights

NO_LINKS = pl.DataFrame()


def people(count, seed):
    """A quarter hold nearly all the weight. They differ from the rest in every relation."""
    random = np.random.default_rng(seed)
    heavy, group = random.random(count) < 0.25, random.integers(2, size=count)
    x = random.normal(size=(3, count))
    x[0] += np.where(heavy, 0.8, -0.3) * (group - 0.5)
    odds = 2 * x[0] + np.where(heavy, 2 * x[1] + 1, -2 * x[1] - 1)
    columns = {"x0": x[0], "x1": x[1], "proxy": x[2] + 2 * group, "group": group}
    columns |= {"label": random.logistic(size=count) < odds, "weight": np.where(heavy, 50, 0.5)}
    return read(pl.DataFrame(columns), NO_LINKS, id=None, sample_weight="weight")


def audit(model, graph):
    return dgl_fair.audit_scores(graph, model.predict(graph))


def test_the_loss_the_budget_the_forecast_and_the_calibration_are_weighted():
    train, test = people(16_000, 0), people(60_000, 1)
    options = {"hidden": 64, "layers": 1, "max_gap": 0.05}
    model = dgl_fair.FairNodeClassifier(**options).fit(train)
    unweighted = brief(replace(train, sample_weights=None), **options)
    found, ignoring = audit(model, test), audit(unweighted, test)
    assert found["auroc"] > 0.85 > 0.75 > ignoring["auroc"]
    assert found["parity_gap"] < 0.05 < ignoring["parity_gap"]
    assert abs(found["calibration"]["bias"]) < 0.02 < abs(ignoring["calibration"]["bias"])
    low, high = model.forecast_["interval"]
    assert low <= found["parity_gap"] <= high
    assert high - model.forecast_["gap"] > 0.025  # as for 4,000 nodes; 16,000 would give 0.015


def test_the_positive_rate_is_a_share_of_the_weight():
    graph = people(4000, 0)
    graph = replace(graph, sample_weights=np.exp(graph.features[:, 0].astype(float)))
    model = brief(graph, method="plain", positive_rate=0.3, epochs=5)
    chosen = model.predict(graph)["prediction"].to_numpy() == model.classes_[1]
    assert np.average(chosen, weights=graph.sample_weights) == pytest.approx(0.3, abs=0.005)
    assert chosen.mean() < 0.25


def test_the_unit_and_the_labels_of_weight_zero_change_nothing():
    nodes, links = frames()
    nodes = nodes.with_columns(weight=pl.int_range(200) % 4)
    label = pl.when(pl.col("weight") > 0).then("label").otherwise(pl.lit("yes"))
    other = nodes.with_columns(label=label, weight=pl.col("weight") / 4096)
    models = [brief(read(table, links, sample_weight="weight")) for table in (nodes, other)]
    assert same_weights(*models)


def test_a_set_of_groups_pools_them_by_their_weight():
    random, count = np.random.default_rng(0), 8000
    sex, age = random.integers(2, size=(2, count))
    x = random.normal(size=count) + 2 * (sex == age)  # by head, neither column has a gap
    nodes = pl.DataFrame({"x": x, "label": x > 1, "sex": sex, "age": age, "weight": 1 + 99 * age})
    graph = read(nodes, NO_LINKS, id=None, sensitive=["sex", "age"], sample_weight="weight")
    model = brief(graph, method="plain", intersect=False, epochs=10)
    by_sex = audit(model, graph)["verdict"]["attributes"]["sex"]["gap"]
    assert by_sex > 0.5
    assert model.forecast_["gap"] == pytest.approx(by_sex, abs=0.05)
