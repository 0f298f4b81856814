"""The budget on 150,000 or more unseen nodes, where chance is about 0.3 points.

Without a budget, the gap on these graphs is about 25 points.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import dgl_fair
from dgl_fair import FairNodeClassifier, ModelWarning
from tests.helpers import brief


def sides(nodes=300_000, **options):
    graph = dgl_fair.generate_graph(nodes, features=8, mean_degree=6, bias=1.5, seed=2, **options)
    return graph.split()


@pytest.fixture(scope="module")
def large():
    return sides()


def fit(train, **options):
    return FairNodeClassifier(**{"hidden": 32, "batch_size": 256} | options).fit(train)


def rates(model, test, among=slice(None), groups=None):
    """`(groups, classes)`: how often each group gets each class."""
    chosen = model.predict(test)["prediction"].to_numpy()[among]
    groups = (test.groups if groups is None else groups)[among]
    return np.array(
        [[(chosen[groups == g] == c).mean() for c in model.classes_] for g in np.unique(groups)]
    )


def gap(*arguments, **options):
    return np.ptp(rates(*arguments, **options), axis=0).max()


def auroc(model, test):
    return roc_auc_score(test.labels, model.predict(test)["score"])


@pytest.mark.parametrize(
    "options",
    [{}, {"threshold": 0.6}, {"positive_rate": 0.1}, {"validation_size": 0.5}],
    ids=str,
)
def test_the_budget_holds_at_each_operating_point_and_the_forecast_covers_it(large, options):
    if "validation_size" in options:  # so that as many nodes are held out as with cross-fitting
        large = sides(600_000)
    model = fit(large[0], **options)
    found, (low, high) = gap(model, large[1]), model.forecast_["interval"]
    assert low <= found <= high
    assert found < 0.02
    assert high < 0.025
    assert auroc(model, large[1]) > 0.75
    if "positive_rate" in options:
        assert model.predict(large[1])["prediction"].mean() == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(("criterion", "labels"), [("opportunity", [1]), ("odds", [0, 1])])
def test_the_budget_holds_for_the_criteria_with_labels(large, criterion, labels):
    model = fit(large[0], criterion=criterion, max_gap=0.03)
    assert max(gap(model, large[1], large[1].labels == label) for label in labels) < 0.03
    assert auroc(model, large[1]) > 0.75


def test_a_loose_budget_is_used(large):
    assert 0.125 < gap(fit(large[0], max_gap=0.15, penalty="none"), large[1]) < 0.15
    low, high = np.sort(rates(fit(large[0], min_ratio=0.8, penalty="none"), large[1])[:, 1])
    assert 0.8 < low / high < 0.85


def test_groups_known_for_a_tenth(large):
    train, test = large
    hidden = np.where(np.arange(train.num_nodes) % 10, np.int32(-1), train.groups)
    model = fit(replace(train, groups=hidden), max_gap=0.04)
    assert gap(model, test) < model.forecast_["interval"][1] < 0.04


@pytest.mark.parametrize(
    ("nodes", "shares"), [(900_000, (0.95, 0.05)), (300_000, (0.4, 0.3, 0.2, 0.1))]
)
def test_a_small_minority_and_four_groups(nodes, shares):
    train, test = sides(nodes, shares=shares)
    model = fit(train, max_gap=0.03)
    assert gap(model, test) < 0.03
    assert auroc(model, test) > 0.75


def test_three_classes(large):
    schema = replace(large[0].schema, classes=[*"abc"])
    train, test = (
        replace(side, labels=side.labels + (side.features[:, -1] > 0), schema=schema)
        for side in large
    )
    model = fit(train)
    frame = model.predict(test)
    assert frame.columns == ["id", "score", "prediction", "score_a", "score_b", "score_c"]
    np.testing.assert_allclose(frame[:, 3:].sum_horizontal(), 1)
    assert gap(model, test) < 0.02
    assert balanced_accuracy_score(np.array([*"abc"])[test.labels], frame["prediction"]) > 0.55


def two_attributes(count, seed):
    """The label favours women, and also young women and old men, which neither column shows."""
    random = np.random.default_rng(seed)
    (sex, age), merit = random.choice([-1, 1], (2, count)), random.normal(size=count)
    worth = merit + 0.5 * sex + 0.7 * sex * age + random.normal(0, 0.5, count)
    columns = {"merit": merit, "sex": sex, "age": age, "label": worth > 0}
    columns |= {"a": sex + random.normal(0, 0.5, count), "b": age + random.normal(0, 0.5, count)}
    links = pl.DataFrame({"source": [0], "target": [1]})
    graph = dgl_fair.read_graph(
        pl.DataFrame(columns), links, label="label", sensitive=["sex", "age"]
    )
    return graph, sex, age


def test_without_intersect_each_column_has_the_budget_and_their_intersection_has_none():
    (train, *_), (test, sex, age) = two_attributes(60_000, 0), two_attributes(200_000, 1)
    each, both = (fit(train, intersect=value, penalty="none") for value in (False, True))
    assert max(gap(each, test, groups=column) for column in (sex, age)) < 0.02
    assert each.forecast_["gap"] < 0.02 < 0.2 < gap(each, test)
    assert gap(both, test) < 0.02


def test_landing_closes_the_gap_that_training_had_no_time_for(large):
    model = fit(large[0], penalty="none", epochs=1, batch_size=16_384)
    assert gap(model, large[1]) < 0.02
    assert auroc(model, large[1]) > 0.7


def test_the_multipliers_close_the_gap_without_any_landing(large, monkeypatch):
    monkeypatch.setattr("dgl_fair.training.checks.land", lambda decision, *_: (decision, 0.0))
    model = fit(large[0], penalty="none", epochs=1, max_gap=0, validation_size=0)
    assert gap(model, large[1]) < 0.02


def test_a_group_that_only_the_product_of_two_columns_tells():
    def people(count, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(count, 3))
        group = x[:, 1] * x[:, 2] > 0
        x[:, 0] += group - 0.5
        nodes = pl.DataFrame(x).with_columns(
            group=group, label=x[:, 0] + random.normal(0, 0.3, count) > 0
        )
        return dgl_fair.read_graph(
            nodes, pl.DataFrame({"source": [0], "target": [1]}), label="label", sensitive="group"
        )

    model, test = (
        fit(people(40_000, 0), penalty="none"),
        people(200_000, 1),
    )
    assert gap(model, test) < 0.02
    assert (model.predict(test)["prediction"] == test.labels.astype(bool)).mean() > 0.77


def test_groups_drawn_at_random_cost_no_accuracy(large):
    train, test = large
    schema = replace(train.schema, groups=[f"g{number}" for number in range(25)])
    few = train.subgraph(np.arange(2000))
    few = replace(
        few, groups=np.random.default_rng(0).integers(25, size=2000, dtype=np.int32), schema=schema
    )
    steered, free = (auroc(fit(few, max_gap=budget), test) for budget in (0.02, None))
    assert steered > free - 0.005


def test_fit_warns_of_what_it_cannot_promise_and_the_forecast_is_saved(small, tmp_path):
    with pytest.warns(ModelWarning, match=r"too few nodes .* a gap of at most \d+"):
        model = brief(small, hidden=32, epochs=30)
    model.save(tmp_path)
    assert dgl_fair.load(tmp_path).forecast_ == model.forecast_
    assert model.forecast_["within_budget"] is False
    with pytest.warns(ModelWarning, match="No node was held out"):
        assert brief(small, validation_size=0).forecast_["interval"] == [0, 1]


def test_fit_warns_where_training_missed_the_budget(large):
    train = large[0]
    # The only input shows the group, so a single linear unit can close the gap for no threshold.
    shown = (train.groups + np.random.default_rng(0).normal(0, 0.5, train.num_nodes))[:, None]
    options = {"backbone": "infomax", "hidden": 1, "layers": 1, "epochs": 0, "positive_rate": 0.2}
    with pytest.warns(ModelWarning, match="Training missed the budget"):
        fit(replace(train, features=shown.astype(np.float32)), **options)
