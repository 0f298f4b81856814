import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from dgl_fair.decision.calibration import calibrate
from dgl_fair.training.checks import Result
from dgl_fair.training.selection import score


def test_two_classes_are_platt_scaling():
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    labels = (random.logistic(size=len(x)) < 3 * x - 1).astype(int)
    slope, intercepts = calibrate(np.stack([0 * x, x]), labels, np.bincount(labels) / len(x))
    wanted = LogisticRegression(alpha=1e-6).fit(x[:, None], labels)
    assert slope == pytest.approx(wanted.coef_.item(), rel=0.01)
    assert np.diff(intercepts) == pytest.approx(wanted.intercept_, rel=0.01)


def test_one_class_loses_to_any_other_answer():
    assert score(0.1, Result(None, 0.1, True, 0)) > score(5, Result(None, 5, False, 1))


def test_a_few_labels_that_disagree_by_chance_leave_the_ranking_whole():
    random = np.random.default_rng(0)
    x = random.normal(size=100)
    labels = (random.logistic(size=len(x)) < -0.6 * x).astype(int)
    assert np.corrcoef(x, labels)[0, 1] < -0.05
    slope, intercepts = calibrate(np.stack([0 * x, x]), labels, np.bincount(labels) / len(x))
    logits = (slope * x + np.diff(intercepts)).astype(np.float32)
    assert len(np.unique(logits)) == len(x)
    assert 0.01 < slope < 0.2
