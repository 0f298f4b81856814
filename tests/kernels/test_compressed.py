import pytest
import torch

from dgl_fair.kernels.checks import difference
from dgl_fair.kernels.compressed import Compressed, update_rows


@pytest.mark.parametrize(("hidden", "relu"), [(1, False), (128, True), (150, True)])
def test_equals_the_dense_layer(hidden, relu):
    table = torch.randn(70) + torch.randn(300, 70) * (torch.rand(300, 70) < 0.1)
    compressed, rows = Compressed.of(table.numpy()), torch.randint(300, (201,)).int()
    assert len(compressed.differences) < 0.12 * table.numel()

    def op(weight, bias):
        if weight.dtype == torch.float32:
            return update_rows(compressed, rows, weight, bias, relu=relu)[0]
        out = table.double()[rows] @ weight + bias
        return out.relu() if relu else out

    inputs = [torch.randn(70, hidden), torch.randn(hidden)]
    assert difference(op, inputs, torch.device("cpu")) < 1e-5


def test_a_dense_table_stays_as_it_is():
    assert Compressed.of(torch.randn(300, 70).numpy()) is None
