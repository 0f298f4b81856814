import numpy as np
import pytest

from dgl_fair.kernels.cpu.least_product import least_products


@pytest.mark.parametrize(
    ("count", "width", "first", "rows", "run"),
    [(2, 1, 0, 2, 384), (301, 22, 170, 131, 100), (500, 150, 7, 70, 384)],
)
def test_each_runs_least_product_leaves_out_the_row_itself(count, width, first, rows, run):
    right = np.random.default_rng(0).normal(size=(count, width)).astype(np.float32)
    left = -right[first : first + rows]  # so a row's own product would often be its least
    products = right.astype(float) @ left.T
    products[first + np.arange(rows), np.arange(rows)] = np.inf
    wanted = np.minimum.reduceat(products, np.arange(0, count, run))
    np.testing.assert_allclose(least_products(left, right, first, run), wanted, atol=1e-4)
