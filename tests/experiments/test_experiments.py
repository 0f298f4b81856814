import numpy as np
import polars as pl
import pytest

import dgl_fair
from dgl_fair.experiments import nifty
from dgl_fair.experiments.protocol import paper_split
from dgl_fair.experiments.published import METRICS, PUBLISHED
from tests.helpers import ROLES, cli


def test_a_sweep_marks_the_settings_that_nothing_beats(small):
    result = dgl_fair.sweep(
        small, methods=["fair", "nifty"], max_gaps=[0, 0.2], seeds=2, epochs=9, hidden=8
    )
    assert result.summary["method"].to_list() == ["plain", "mlp", "fair", "fair", "nifty"]
    assert len(result.runs) == 10
    points = result.summary.select(pl.col("auroc") * ~pl.col("one_class"), "parity_gap").rows()
    unbeaten = [
        auroc > 0 and not any(b > auroc and d <= gap for b, d in points) for auroc, gap in points
    ]
    assert result.summary["frontier"].to_list() == unbeaten


def test_the_sweep_command(tables, tmp_path):
    flags = "--penalty-weights 0.1,0.8 --seeds 1 --epochs 2 --hidden 8"
    cli("sweep", *tables, *ROLES, *flags.split(), "--out", tmp_path)
    assert pl.read_csv(tmp_path / "summary.csv")["penalty_weight"].to_list() == [
        None,
        None,
        0.1,
        0.8,
    ]
    assert (tmp_path / "frontier.png").read_bytes().startswith(b"\x89PNG")


def test_the_papers_own_figures_give_their_mean_reductions():
    names = [p + b for b in ("GCN", "GIN", "GraphSAGE", "Infomax", "JK") for p in ("", "NIFTY-")]
    rows = [table[name][:6] for table in PUBLISHED.values() for name in names]
    found = nifty.reductions(
        pl.DataFrame(rows, METRICS, orient="row").with_columns(one_class=False)
    )
    assert found == pytest.approx(
        {"auroc": 75.5, "unfairness": 93.1, "instability": 60.9, "one_class": 0}, abs=0.4
    )


def test_the_papers_split(real_data):
    train, test = paper_split("german")
    assert np.bincount(train.labels[train.roles == 0]).tolist() == [50, 50]
    assert ((train.roles == 1).sum(), len(test.targets)) == (250, 250)
    assert "TIME" in paper_split("bail")[0].schema.features


def test_reproducing_nifty_goes_on_where_it_stopped(real_data, tmp_path, monkeypatch):
    command = "reproduce nifty --datasets german --backbones gcn --seeds 1 --epochs 20 --jobs 1"
    first = cli(*command.split(), "--out", tmp_path).stdout
    table = pl.read_csv(tmp_path / "table2.csv")
    assert table["method", "paper_auroc"].rows() == [("GCN", 74.0), ("NIFTY-GCN", 70.32)]
    assert table["edges"].to_list() == [21_742] * 2
    assert "german has 21,742 edges" in first
    assert pl.read_csv(tmp_path / "stability.csv")["method"].to_list() == ["plain", "stability"]
    assert {path.name for path in tmp_path.glob("*.png")} == {"table2.png", "figure3.png"}
    monkeypatch.delattr(nifty, "measure")
    assert cli(*command.split(), "--out", tmp_path).stdout == first


def test_reproducing_deep_fair_gnn(small, tmp_path, monkeypatch):
    monkeypatch.setattr("dgl_fair.experiments.dfgnn.generate_graph", lambda _: small)
    flags = "--datasets generated --seeds 1 --epochs 2"
    cli("reproduce", "dfgnn", *flags.split(), "--out", tmp_path)
    curves = pl.read_csv(tmp_path / "curves.csv")
    assert curves["epoch"].unique().to_list() == [1, 2]
    assert curves["auroc", "ddp", "acc_s"].null_count().row(0) == (0, 0, 0)
    assert (tmp_path / "generated.png").exists()
