"""What each format version wrote still opens, whole. These files are never written again."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dgl_fair
from dgl_fair.graph import store
from dgl_fair.model import model
from dgl_fair.training import checkpoints

HERE = Path(__file__).parent
CHANGED_DEFAULTS = {"inputs", "erase", "sparsity", "validation_size"}


@pytest.mark.parametrize("version", range(1, model.FORMAT_VERSION + 1))
def test_models(version):
    folder = HERE / f"v{version}"
    wanted = pl.read_csv(folder / "scores.csv").partition_by(
        "model", include_key=False, as_dict=True
    )
    assert len(wanted) >= 8
    for (name,), scores in wanted.items():
        saved = dgl_fair.load(folder / name)
        graph = dgl_fair.read_graph(
            folder / "people.csv", folder / "links.csv", schema=saved.schema
        )
        assert_frame_equal(saved.predict(graph)[:5], scores, abs_tol=1e-5)
        assert saved.evaluate(graph, thorough=False)["drift"]["degrees"]["index"] == 0


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_stores(version):
    folder = HERE / f"v{version}"
    graph = dgl_fair.open_graph(folder / "store")
    wanted = dgl_fair.read_graph(folder / "people.csv", folder / "links.csv", schema=graph.schema)
    assert graph.digest == wanted.digest
    assert graph.ids.equals(wanted.ids)


@pytest.mark.parametrize("version", range(1, checkpoints.FORMAT_VERSION + 1))
def test_checkpoints(version, tmp_path):
    folder = HERE / f"v{version}"
    shutil.copy(folder / checkpoints.NAME, tmp_path)
    graph, whole = dgl_fair.open_graph(folder / "store"), dgl_fair.load(folder / "sage")
    # Only what the first run gave: a default that has changed since is not a changed option.
    given = {
        name: value for name, value in whole.get_params().items() if name not in CHANGED_DEFAULTS
    }
    resumed, epochs = dgl_fair.FairNodeClassifier(**given), []
    resumed.fit(
        graph, callback=lambda row: epochs.append(row["epoch"]), checkpoint=tmp_path, resume=True
    )
    assert epochs == [3, 4]
    assert resumed.model.options == whole.options
    wanted = whole.history["task_loss"].to_list()
    assert resumed.history["task_loss"].to_list() == pytest.approx(wanted, rel=2e-3)
