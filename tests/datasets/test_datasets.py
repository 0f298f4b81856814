import gzip
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest

from dgl_fair import InputError, load_dataset
from dgl_fair.datasets.named import SOURCES, Source, dataset_files
from dgl_fair.graph.similarity import similar_pairs
from tests.helpers import edge_set


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("german", 1000, 21_742),
        ("bail", 18_876, 311_870),
        ("credit", 30_000, 137_377),
        ("nba", 403, 10_621),
    ],
)
def test_sizes_and_checksums(real_data, name, nodes, edges):
    graph = load_dataset(name)
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)
    assert "TIME" not in graph.schema.features
    for path, digest in zip(dataset_files(name), SOURCES[name].files.values(), strict=True):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert hashlib.sha256(content).hexdigest() == digest


@pytest.mark.parametrize(("name", "threshold"), [("german", 0.8), ("bail", 0.6)])
def test_the_similarity_rule_gives_the_published_edges(real_data, name, threshold):
    nodes, edges = dataset_files(name)
    table = pl.read_csv(nodes).drop(SOURCES[name].reading["label"])
    if name == "german":
        wide = pl.col("LoanAmount", "Age", "LoanDuration")
        table = table.drop("OtherLoansAtStore", "PurposeOfLoan").with_columns(
            (wide - wide.min()) * 2 / (wide.max() - wide.min()) - 1, pl.col("Gender") == "Female"
        )
    found = similar_pairs(table.to_numpy().astype(float), threshold)
    assert set(zip(*found, strict=True)) == set(map(tuple, np.loadtxt(edges).astype(int)))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A data set `toy` on a local server, and its folder."""
    (folder := tmp_path / "served").mkdir()
    files = {"n.csv": b"x,y\n1,2\n3,4\n", "e.txt": b"0 1\n"}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    monkeypatch.setitem(
        SOURCES, "toy", Source(f"http://127.0.0.1:{server.server_port}/", digests, {})
    )
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()


def test_a_download_is_cached(served):
    assert load_dataset("toy").num_edges == 1
    (served / "e.txt").unlink()
    assert load_dataset("toy").num_edges == 1


def test_a_changed_or_missing_download_is_refused(served):
    (served / "e.txt").write_text("1 0\n")
    with pytest.raises(InputError, match="its checksum differs"):
        load_dataset("toy")
    (served / "e.txt").unlink()
    with pytest.raises(InputError, match=r"Cannot download .*DGL_FAIR_DATA"):
        load_dataset("toy")


def test_pokec_from_files_with_snaps_quirks(tmp_path, monkeypatch):
    people = [
        (9, 1, 25, "slobodny(a)"),
        (2, 0, 31, "vydata"),
        (5, 1, 40, "zenaty (vydata), stastne"),
        (1, 0, 19, "mam vazny vztah"),
        (7, 0, 50, "vdovec (vdova)"),
        (3, 1, 0, "slobodna"),
        (4, "null", 22, "slobodna"),
        (6, 1, 22, "null"),
        (8, 1, 22, 'tajne "ľš'),
    ]
    lines = []
    for user, gender, age, status in people:
        date = "2012-05-25 11:20:00.0"
        fields = [user, 1, 50, gender, "žilinský kraj, žilina", date, date, age, "185 cm, 90 kg"]
        fields += ["null"] * 50
        fields[11], fields[28] = '"<a href="/x">šport</a>', status
        lines.append("\t".join(map(str, fields)) + "\t\n")
    (tmp_path / "pokec").mkdir()
    contents = "".join(lines), "1\t2\n2\t1\n9\t1\n3\t9\n"
    for name, content in zip(SOURCES["pokec"].files, contents, strict=True):
        (tmp_path / "pokec" / name).write_bytes(gzip.compress(content.encode()))
    monkeypatch.setenv("DGL_FAIR_DATA", str(tmp_path))
    graph = load_dataset("pokec")
    assert graph.ids.to_list() == [1, 2, 5, 7, 9]
    assert graph.labels.tolist() == [1, 1, 1, 0, 0]
    assert [graph.schema.groups[g] for g in graph.groups] == [
        "woman",
        "woman",
        "man",
        "woman",
        "man",
    ]
    assert edge_set(graph) == {(0, 1), (1, 0), (0, 4), (4, 0)}
    assert graph.features["height", "weight"].row(0) == (185, 90)
