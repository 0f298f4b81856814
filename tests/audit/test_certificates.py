from dataclasses import replace

import numpy as np
import pytest
import torch

from bench.certificates import smallest_change
from dgl_fair import InputError
from tests.helpers import brief


@pytest.mark.parametrize("lipschitz", ["self", "all"])
@pytest.mark.parametrize("backbone", ["sage", "gin", "gcn"])
def test_a_search_by_gradient_finds_no_counterexample(small, backbone, lipschitz):
    model = brief(small, backbone=backbone, lipschitz=lipschitz, epochs=30)
    certified = model.certify(small)
    for row in (0, 1, int(np.diff(small.indptr).argmax()), int(np.diff(small.indptr).argmin())):
        distance, slope = smallest_change(model, small, row)
        assert certified["radius"][row] <= distance < 50  # the search did change it
        assert slope <= certified["score_bound"][row]


def test_a_unit_that_nothing_reads_hardly_loosens_the_bound(small):
    model = brief(small, backbone="gcn", lipschitz="none", epochs=30)
    first, second = (layer.weight.matrix for layer in model.model.network.layers)
    with torch.no_grad():
        second[0] = 0
        before = model.certify(small)
        first[:, 0] *= 100
    assert model.certify(small)["radius"].median() > before["radius"].median() / 2


def test_no_flip_changes_a_certified_node(small):
    model = brief(small, method="nifty", lipschitz="all", epochs=150)
    certified, before = model.certify(small)["flip_certified"], model.predict(small)["prediction"]
    assert certified.any()
    for share in (0.3, 0.6, 1):
        flips = np.random.default_rng(0).random(600) < share
        after = model.predict(replace(small, groups=small.groups ^ flips))["prediction"]
        assert (before == after).filter(certified).all()


def test_other_backbones_have_none(small):
    with pytest.raises(InputError, match="Only these backbones"):
        brief(small, backbone="jk").certify(small)
