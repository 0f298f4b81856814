import gzip
import hashlib
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest

from dgl_fair import InputError, load_dataset
from dgl_fair.datasets.credit import ARCHIVE
from dgl_fair.datasets.named import SOURCES, Source, dataset_files
from dgl_fair.datasets.pokec import is_partnered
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


def test_without_the_archive_credit_is_rebuilt_at_its_density(real_data):
    published = 1_436_858 - 30_000 // 2  # that count has half an edge for each self-loop
    assert load_dataset("credit_dense").num_edges == pytest.approx(published, rel=0.01)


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


def test_credits_archive_is_downloaded_and_read(served, monkeypatch):
    (served / "credit.csv").write_text(
        "NoDefaultNextMonth,Single,Age,Bill\n1,0,0,5\n0,1,1,7\n1,1,0,2\n0,0,1,4\n"
    )
    with zipfile.ZipFile(served / ARCHIVE, "w") as archive:
        archive.writestr("__MACOSX/._credit_edges.txt", b"\0\5")
        archive.writestr("credit_edges.txt", "0.0e+00 2.0e+00\n3.0e+00 1.0e+00\n")
    source = SOURCES["credit_dense"]
    source = source._replace(url=SOURCES["toy"].url, files=dict.fromkeys(source.files))
    monkeypatch.setitem(SOURCES, "credit_dense", source)
    monkeypatch.delenv("DGL_FAIR_DATA", raising=False)
    assert edge_set(load_dataset("credit_dense")) == {(0, 2), (2, 0), (1, 3), (3, 1)}
    dataset_files("credit_dense")[1].write_text("<html>")
    with pytest.raises(InputError, match="not a zip archive that holds credit_edges"):
        load_dataset("credit_dense")


@pytest.mark.parametrize(
    ("label", "statuses"),
    [
        (1, ["stastne vydata", "ŽENATÝ", "zadany", "**zadana**", "som uz zasnubena :)"]),
        (1, ["mam priatelku", "_vo  vztahu_", "nie som slobodny, mam vazny vztah"]),
        (0, [":-) slobodna", "zatial slobodny(a)", "nezadany", "stastne rozvedena", "nevydata"]),
        (0, ["slobodny(a), hladam vazny vztah", "bola som vydata, vdova"]),
        (None, ["tajne", "", None, "nemam vazny vztah", "nie som zenaty", "mam priatelov"]),
        (None, ["chcem byt vydata", "neslobodny"]),
    ],
)
def test_pokecs_label_is_the_first_status_that_is_stated(label, statuses):
    found = pl.select(is_partnered(pl.lit(pl.Series(statuses)))).to_series()
    assert found.to_list() == [label] * len(statuses)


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
