import tracemalloc
from functools import partial

import pytest
import torch

from dgl_fair.benchmark.transport import gradient, gradient_errors, ours, pot
from dgl_fair.kernels.standardize import standardize
from dgl_fair.objectives import sinkhorn_divergence
from tests.helpers import relative_error


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("n", "m", "width", "share"),
    [(37, 53, 5, 0.1), (200, 131, 70, 0.1), (64, 1, 3, 0.5), (50, 45, 2, 0.03)],
)
def test_value_and_gradient_are_pots(n, m, width, share, dtype):
    x, y = torch.randn(n, width).double(), 1.3 * torch.randn(m, width).double() + 0.3
    epsilon = share * torch.cdist(x, y).square().mean().item()
    mine = partial(sinkhorn_divergence, epsilon=epsilon)
    theirs = partial(pot, epsilon=epsilon, tolerance=1e-8)
    assert relative_error(mine(x.to(dtype), y.to(dtype)), theirs(x, y)) < 1e-3
    assert relative_error(gradient(mine, x.to(dtype), y.to(dtype)), gradient(theirs, x, y)) < 3e-3


@pytest.mark.parametrize("tail", [0, 0.7])
def test_training_gets_pots_converged_gradient_even_among_hubs(tail):
    sizes = (tail * torch.randn(1, 600, 1)).exp()
    x, y = standardize(sizes * (torch.randn(600, 16) @ torch.randn(16, 64)).relu())[0].chunk(2)
    assert gradient_errors({"ours": partial(ours, epsilon=1.0)}, x, y, 1.0)["ours"] < 0.005


def test_a_cloud_and_its_copy_100_units_away_at_a_tiny_epsilon(device):
    x = torch.rand(20, 2).to(device)
    y, divergence = x + x.new_tensor([100, 0]), partial(sinkhorn_divergence, epsilon=0.01)
    divergence = partial(divergence, tolerance=3e-3)
    assert divergence(x, y).item() == pytest.approx(100**2, rel=1e-5)
    wanted = torch.tensor([[-10.0, 0]] * 20 + [[10.0, 0]] * 20)
    assert relative_error(gradient(divergence, x, y), wanted) < 1e-3


def test_identical_points_and_single_points(device):
    divergence, same = partial(sinkhorn_divergence, epsilon=0.1), torch.ones(9, 3, device=device)
    assert divergence(same, same[:4]).item() == pytest.approx(0, abs=1e-5)
    assert not gradient(divergence, same, same[:4]).any()
    assert divergence(same[:1], 3 * same[:1]).item() == pytest.approx(12)


def test_iterations_cost_no_memory(monkeypatch):
    # Without the pool, every buffer is traced, and none of its bookkeeping.
    monkeypatch.setattr("dgl_fair.kernels.memory._SMALLEST", 1 << 30)
    x, y, peaks, saved = torch.randn(300, 4, requires_grad=True), torch.randn(300, 4), [], []
    for iterations in (10, 10, 1000):
        tracemalloc.start()
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), id):
            sinkhorn_divergence(x, y, epsilon=0.05, tolerance=0, iterations=iterations)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] <= 1.05 * peaks[1]
    assert saved == [600 * 4] * 3


def test_torchs_profiler_can_record_its_shapes():
    with torch.profiler.profile(record_shapes=True) as profile:
        sinkhorn_divergence(torch.randn(5, 3), torch.randn(4, 3), epsilon=1)
    assert [9, 3] in (shape for event in profile.events() for shape in event.input_shapes)


def test_grad_mode_stays_as_it_was():
    x = torch.randn(5, 2, requires_grad=True)
    with torch.no_grad():
        assert not sinkhorn_divergence(x, x + 1, epsilon=1).requires_grad
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize(
    ("y", "epsilon"), [(torch.ones(0, 2), 1), (torch.ones(3, 5), 1), (torch.ones(3, 2), 0)]
)
def test_bad_arguments_are_refused(y, epsilon):
    with pytest.raises(ValueError, match=r"clouds of one width|must be positive"):
        sinkhorn_divergence(torch.ones(3, 2), y, epsilon=epsilon)


def test_clouds_too_large_to_keep_their_products_give_the_same_gradient(monkeypatch):
    x, y = torch.randn(90, 3), torch.randn(70, 3)
    divergence = partial(sinkhorn_divergence, epsilon=0.05)  # which is reached by halving
    kept = gradient(divergence, x, y)
    monkeypatch.setattr("dgl_fair.kernels.cpu.sinkhorn._SMALL_CLOUD", 0)
    assert torch.equal(gradient(divergence, x, y), kept)
