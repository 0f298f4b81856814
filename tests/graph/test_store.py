import json
import pickle
import shutil

import numpy as np
import pytest

from dgl_fair import InputError, open_graph
from dgl_fair.graph import store
from dgl_fair.kernels import pages
from tests.helpers import brief, frames, read, same_weights


@pytest.fixture
def folder(small, tmp_path):
    small.save(tmp_path / "store")
    return tmp_path / "store"


@pytest.mark.parametrize("kind", ["array", "table"])
def test_a_store_trains_the_same_model_from_scratch_files(kind, small, tmp_path, monkeypatch):
    graph = small if kind == "array" else read(*frames())
    graph.save(tmp_path / "store")
    wanted = brief(graph.split()[0])
    monkeypatch.setattr(pages, "_SMALL", 0)
    opened = open_graph(tmp_path / "store")
    assert (opened.digest, opened.schema) == (graph.digest, graph.schema)
    assert opened.split()[0].mapped
    assert same_weights(brief(opened.split()[0]), wanted)
    assert wanted.predict(opened).equals(wanted.predict(graph))


@pytest.mark.parametrize(
    "change", [lambda b: b[:-4], lambda b: b[:-1] + b"\x7f"], ids=["cut", "altered"]
)
@pytest.mark.parametrize("name", ["indices.npy", "features.npy", "store.json"])
def test_damage_is_refused(folder, name, change):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(InputError, match=r"altered|damaged"):
        open_graph(folder)


def test_a_large_stores_damage_is_found_before_a_kernel_reads_it(small, folder, monkeypatch):
    monkeypatch.setattr(store, "_VERIFIED_AT_ONCE", 0)
    np.load(folder / "indices.npy", mmap_mode="r+")[:] = 10**9
    graph, model = open_graph(folder), brief(small)
    uses = (
        pickle.dumps,
        brief,
        model.predict,
        type(graph).split,
        lambda g: model.predict(g, only=range(9)),
    )
    for use in uses:
        with pytest.raises(InputError, match=r"altered|damaged"):
            use(graph)


def test_a_newer_format_asks_for_an_upgrade(folder):
    about = json.loads((folder / "store.json").read_text())
    (folder / "store.json").write_text(json.dumps(about | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade dgl-fair"):
        open_graph(folder)


def test_an_interrupted_write_leaves_the_old_store_or_none(small, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(store, "write_record", interrupt)
    for target in (folder, folder.with_name("new")):
        with pytest.raises(KeyboardInterrupt):
            small.split()[0].save(target, overwrite=True)
    assert [path.name for path in folder.parent.iterdir()] == ["store"]
    assert open_graph(folder).digest == small.digest


@pytest.mark.parametrize("name", ["notes.txt", "labels.csv"])
def test_overwriting_spares_a_users_own_files(small, folder, name):
    (folder / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        small.save(folder, overwrite=True)


@pytest.mark.parametrize("kind", ["array", "table"])
def test_a_pickle_of_a_stores_graph_outlives_the_store(kind, small, tmp_path):
    graph = small if kind == "array" else read(*frames())
    graph.save(tmp_path / "store")
    opened = open_graph(tmp_path / "store")
    pickled = pickle.dumps([opened, *opened.split()])
    shutil.rmtree(tmp_path / "store")
    for copy, wanted in zip(pickle.loads(pickled), [graph, *graph.split()], strict=True):
        copy.verify()
        assert (copy.digest, list(copy.ids)) == (wanted.digest, list(wanted.ids))
