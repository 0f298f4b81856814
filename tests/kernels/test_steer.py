import pytest

from dgl_fair.kernels.checks import steer_difference


@pytest.mark.parametrize(
    ("seeds", "members", "classes", "groups", "ratio"),
    [(40, 1, 2, 3, -1), (600, 4, 2, 3, 0.2), (131, 2, 5, 40, 0)],
)
def test_equals_the_reference(device, seeds, members, classes, groups, ratio):
    assert steer_difference(device, seeds, members, classes, groups, ratio) < 1e-4
