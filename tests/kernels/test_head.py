import pytest
import torch
from torch.nn.functional import cross_entropy

from dgl_fair.kernels.checks import head_difference
from dgl_fair.kernels.head import head


@pytest.mark.parametrize("shape", [(1, 1, 1, 1, 2), (3, 131, 4, 37, 3), (1, 9, 2, 300, 11)])
def test_equals_the_reference(device, shape):
    assert head_difference(device, *shape) < 1e-5


def test_each_member_is_a_linear_layer_with_torchs_cross_entropy(device):
    x, weight, bias = torch.randn(20, 6), 30 * torch.randn(6, 3), torch.randn(3)
    labels, weights = torch.randint(-1, 3, (20,)), torch.rand(20, 2)
    given = (part.to(device) for part in (x[None], weight, bias))
    logits, loss = head(*given, 2.0, labels.to(device), weights[None].to(device))
    wanted = torch.stack([2 * x[:, k : k + 3] @ weight[k : k + 3] + bias for k in (0, 3)], dim=1)
    losses = cross_entropy(
        wanted.mT, labels[:, None].expand(-1, 2), reduction="none", ignore_index=-1
    )
    torch.testing.assert_close(logits[0].cpu(), wanted)
    torch.testing.assert_close(loss.cpu(), (losses * weights).sum())
