"""What the methods are for, on unseen nodes. Bounds allow for chance; a plain gap is about 0.3."""

from dataclasses import replace

import numpy as np
import pytest

import dgl_fair
from dgl_fair import FairNodeClassifier
from dgl_fair.graph.schema import Schema


def report(train, test, **options):
    model = FairNodeClassifier(**{"hidden": 32, "batch_size": 512} | options).fit(train)
    return model.evaluate(test, thorough=False)


def test_the_default_closes_the_gap_and_hides_the_group(fair, plain, halves):
    ours, usual = (model.evaluate(halves[1], thorough=False) for model in (fair, plain))
    assert ours["parity_gap"] < 0.06 < 0.2 < usual["parity_gap"]
    assert ours["leakage_auroc"] < usual["leakage_auroc"] - 0.15
    assert ours["auroc"] > usual["auroc"] - 0.06


@pytest.mark.parametrize(
    ("options", "figure", "low", "high"),
    [
        ({"criterion": "opportunity"}, "opportunity_gap", 0, 0.07),
        ({"criterion": "odds"}, "odds_gap", 0, 0.08),
        ({"positive_rate": 0.1}, "positive_rate", 0.08, 0.12),
        ({"threshold": 0.6}, "parity_gap", 0, 0.06),
        ({"min_ratio": 0.8, "penalty": "none"}, "selection_ratio", 0.74, 0.95),
        ({"max_gap": 0.15, "penalty": "none"}, "parity_gap", 0.08, 0.2),
    ],
    ids=str,
)
def test_each_budget_holds_and_a_loose_one_is_used(halves, options, figure, low, high):
    found = report(*halves, **options)
    assert low <= found[figure] <= high
    assert found["auroc"] > 0.75


def test_groups_known_for_a_tenth(halves):
    train, test = halves
    hidden = np.where(np.arange(train.num_nodes) % 10, np.int32(-1), train.groups)
    assert report(replace(train, groups=hidden), test)["parity_gap"] < 0.16


@pytest.mark.parametrize("shares", [(0.95, 0.05), (0.4, 0.3, 0.2, 0.1)])
def test_a_small_minority_and_four_groups(shares):
    found = report(
        *dgl_fair.generate_graph(20_000, mean_degree=10, shares=shares, bias=1.5).split()
    )
    assert found["parity_gap"] < 0.12
    assert found["auroc"] > 0.75


def test_three_classes(halves):
    schema = Schema(label="label", sensitive=["group"], classes=[*"abc"], groups=["A", "B"])
    train, test = (
        replace(
            side, labels=side.labels + (side.features[:, -1] > 0).astype(np.int32), schema=schema
        )
        for side in halves
    )
    model = FairNodeClassifier(hidden=32).fit(train)
    frame, found = model.predict(test), model.evaluate(test)
    assert frame.columns == ["id", "score", "prediction", "score_a", "score_b", "score_c"]
    np.testing.assert_allclose(frame[:, 3:].sum_horizontal(), 1)
    assert found["parity_gap"] < 0.06
    assert found["balanced_accuracy"] > 0.55


def test_a_rare_class_is_still_predicted(halves):
    train, test = (
        replace(side, labels=side.labels * (np.arange(side.num_nodes) % 12 == 0)) for side in halves
    )
    assert report(train, test)["balanced_accuracy"] > 0.58


def test_the_operating_point_follows_the_validation_labels_not_a_balanced_training_set(halves):
    train, test = halves
    roles = (np.arange(train.num_nodes) % 4 == 0).astype(np.int32)
    roles[(roles == 0) & (train.labels == 0) & (np.arange(train.num_nodes) % 5 > 0)] = -1
    model = FairNodeClassifier(method="plain", hidden=16).fit(replace(train, roles=roles))
    assert model.threshold_ == pytest.approx(test.labels.mean(), abs=0.03)


def test_nifty_is_fairer_to_a_flip_and_steadier_than_plain(halves):
    ours, usual = (
        report(*halves, method=name, sensitive_input=True) for name in ("nifty", "plain")
    )
    assert ours["unfairness"] < usual["unfairness"] / 4
    assert ours["instability"] < usual["instability"]


@pytest.mark.parametrize("method", ["dfgnn", "fairgnn"])
def test_the_other_fair_methods_narrow_the_gap(plain, halves, method):
    found = report(*halves, method=method)
    assert found["parity_gap"] < 0.7 * plain.evaluate(halves[1], thorough=False)["parity_gap"]
    assert found["auroc"] > 0.65


@pytest.mark.parametrize("backbone", ["gin", "gcn", "jk", "infomax", "mlp", "gaussian"])
def test_every_backbone_learns(halves, backbone):
    assert report(*halves, method="plain", backbone=backbone, epochs=10)["auroc"] > 0.72


def test_infomax_learns_to_tell_a_shuffled_graph(halves):
    model = FairNodeClassifier(method="plain", backbone="infomax", hidden=32, epochs=15).fit(
        halves[0]
    )
    assert model.history["infomax_loss"][-1] < 0.67  # chance is ln 2


def test_credit(real_data):
    train, test = dgl_fair.load_dataset("credit").split()
    ours, usual = (report(train, test, method=name, hidden=128) for name in ("fair", "plain"))
    assert ours["leakage_auroc"] < 0.66 < 0.72 < usual["leakage_auroc"]
    assert ours["auroc"] > usual["auroc"] - 0.025
    assert ours["parity_gap"] < 0.06
