"""That the benchmark runs and compares like with like. Nothing here asserts a speed."""

import json
from functools import partial

import pytest
import torch

from dgl_fair.benchmark.baseline import BACKBONES, Baseline
from dgl_fair.benchmark.transport import geomloss, gradient, pot, pot_kernel
from dgl_fair.options import Options
from tests.helpers import cli

pytest.importorskip("dgl")


def test_the_command_reports_both_sides(tmp_path):
    shown = cli(
        "bench", "--size", 2000, "--steps", 5, "--batch-size", 128, "--out", tmp_path
    ).stdout
    result = json.loads((tmp_path / "bench.json").read_text())
    assert result["ours"]["seeds"] == result["baseline"]["seeds"] == 128
    assert result["speedup"] == pytest.approx(
        result["baseline"]["step_ms"] / result["ours"]["step_ms"]
    )
    assert result["baseline"]["gradient_errors"]["ours"] < 0.05
    assert result["machine"]["torch"] in torch.__version__
    assert "Speed-up" in shown
    assert "--first-hop" in shown
    assert (tmp_path / "bench.png").exists()
    for side in (result["ours"], result["baseline"]):  # they come from the same steps
        assert 0 < sum(side["stage_ms"].values()) <= side["step_ms"]


def test_lists_of_settings_give_one_table_and_plot(tmp_path):
    lists = "--batch-sizes", "64,32", "--fanouts", "3", "--threads", 1, "--no-baseline"
    shown = cli("bench", "--size", 500, "--steps", 1, *lists, "--out", tmp_path).stdout
    races = json.loads((tmp_path / "bench.json").read_text())["races"]
    assert [(r["ours"]["seeds"], r["options"]["fanout"]) for r in races] == [(64, 3), (32, 3)]
    assert races[0]["machine"]["threads"] == 1
    assert shown.count("Nodes a second") == 1
    assert (tmp_path / "bench.png").exists()


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_baseline_trains_every_layer(small, backbone):
    baseline = Baseline(
        small, Options.resolve(method="nifty", backbone=backbone, penalty="mean", hidden=8)
    )
    before = [parameter.clone() for parameter in baseline.layers.parameters()]
    baseline()
    assert not any(map(torch.equal, before, baseline.layers.parameters()))


def test_the_peers_compute_the_same_divergence():
    x, y = torch.randn(40, 3).double(), torch.randn(50, 3).double() + 1
    theirs = partial(geomloss, scaling=0.99)(x, y, epsilon=2.0)
    assert theirs.item() == pytest.approx(pot(x, y, epsilon=2.0, tolerance=1e-8).item(), rel=0.01)
    found, wanted = (
        gradient(partial(solver, epsilon=2.0, tolerance=1e-9), x, y) for solver in (pot_kernel, pot)
    )
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
