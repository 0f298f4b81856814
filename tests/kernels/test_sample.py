import pytest
import torch

from dgl_fair.kernels import reference
from dgl_fair.kernels.checks import random_gather
from dgl_fair.kernels.sample import relabel, sample, take, thin


@pytest.mark.parametrize("fanout", [1, 3, 25])
@pytest.mark.parametrize("key", [0, 2**62 + 12345])
def test_draws_the_references_very_sample(device, fanout, key):
    structure = random_gather(300, 300, 1, 1, False)[:3]
    found = sample(*(part.to(device) for part in structure), fanout, key)
    for part, wanted in zip(found, reference.sample(*structure, fanout, key), strict=True):
        assert part[: len(wanted)].tolist() == wanted.tolist()


@pytest.mark.parametrize("count", [2000, 200_000])
def test_relabel_keeps_rows_first_even_when_repeated(device, count):
    rows, indices = torch.tensor([7, 2, 7]).int(), torch.randint(2000, (1500,)).int()
    found = relabel(rows.to(device), indices.to(device), count)
    for part, wanted in zip(found, reference.relabel(rows, indices), strict=True):
        assert part[: len(wanted)].tolist() == wanted.tolist()


@pytest.mark.parametrize("count", [0, 1, 333])
@pytest.mark.parametrize("dtype", [torch.int32, torch.float32])
def test_take_is_indexing(device, dtype, count):
    values, indices = torch.randint(-(2**31), 2**31, (50,)).to(dtype), torch.randint(50, (count,))
    assert torch.equal(take(values.to(device), indices.int().to(device)).cpu(), values[indices])


def test_take_runs_on_a_device_that_has_no_loops():
    values, indices = torch.ones(5, device="meta"), torch.ones(3, dtype=torch.int32, device="meta")
    assert take(values, indices).shape == (3,)


def test_only_the_second_view_loses_edges(device):
    keep = thin(torch.zeros(20_000, dtype=torch.int32, device=device), 3, 0.25, 5).float()
    assert keep.mean(1).tolist() == pytest.approx([1, 0.75, 1], abs=0.01)
    assert torch.corrcoef(torch.stack([keep[1, 1:], keep[1, :-1]]))[0, 1].abs() < 0.03
