"""What columns mean, and the errors that name a cause."""

import numpy as np
import polars as pl
import pytest

import dgl_fair
from dgl_fair import InputError
from dgl_fair.encoding.encoding import Encoding
from dgl_fair.errors import DataWarning
from tests.helpers import brief, edge_set, frames, read

PEOPLE, LINKS = frames()


def with_cell(column, row, value):
    return PEOPLE.with_columns(PEOPLE[column].cast(str).scatter(row, value))


def from_text(folder, nodes, edges, **options):
    (folder / "n.csv").write_text(nodes)
    (folder / "e.txt").write_text(edges)
    return dgl_fair.read_graph(folder / "n.csv", folder / "e.txt", **options)


def test_each_column_has_its_kind_and_edges_run_both_ways():
    graph, row = read(PEOPLE, LINKS), {name: row for row, name in enumerate(PEOPLE["id"])}
    kinds = {"income": "number", "age": "number", "member": "boolean", "city": "category"}
    assert graph.schema.features == kinds | {"joined": "date"}
    assert np.array(graph.schema.classes)[graph.labels].tolist() == PEOPLE["label"].to_list()
    assert np.array(graph.schema.groups)[graph.groups].tolist() == PEOPLE["group"].to_list()
    given = {(row[a], row[b]) for a, b in LINKS.rows() if a != b}
    assert edge_set(read(PEOPLE, LINKS, directed=True)) == given
    assert edge_set(graph) == given | {(b, a) for a, b in given}


@pytest.mark.parametrize(
    "ids",
    [["007", "7", "07"], [2**53, 2**53 + 1, 2**63 + 5], [-5, 10**12, 0], ["NA", "a", "A"]],
    ids=str,
)
def test_ids_keep_every_digit_and_letter(ids, tmp_path):
    nodes = "id,x\n" + "".join(f"{name},{row}\n" for row, name in enumerate(ids))
    graph = from_text(tmp_path, nodes, f"{ids[1]} {ids[2]}\n", id="id")
    assert graph.ids.cast(str).to_list() == [*map(str, ids)]
    assert edge_set(graph) == {(1, 2), (2, 1)}


def test_rows_count_from_zero_and_edges_may_be_spelt_as_floats(tmp_path):
    graph = from_text(tmp_path, "x,y\n1,2\n3,4\n5,6\n", "0.00e+00 2.00e+00\n")
    assert edge_set(graph) == {(0, 2), (2, 0)}


@pytest.mark.parametrize("values", [[f"user{n * 7919}" for n in range(200)], range(5, 205)])
def test_a_second_id_column_is_no_feature(values):
    with pytest.warns(DataWarning, match="'other' looks like an id"):
        graph = read(PEOPLE.with_columns(other=pl.Series(values)), LINKS)
    assert "other" not in graph.schema.features


def test_intersections_cuts_unlabelled_nodes_and_the_positive_class():
    options = {"sensitive": ["group", "age"], "cut": {"age": [40]}, "positive": "no"}
    graph = read(with_cell("label", 1, "later"), LINKS, unlabeled="later", **options)
    assert graph.schema.classes == ["yes", "no"]
    assert np.flatnonzero(graph.labels < 0).tolist() == [1]
    for code, (group, age) in zip(graph.groups, PEOPLE["group", "age"].rows(), strict=True):
        wanted = age and f"{group} & {'under 40' if age < 40 else '40 and over'}"
        assert (graph.schema.groups[code] if code >= 0 else None) == wanted


def test_a_column_of_many_values_adds_few_inputs():
    people, links = frames(5000)
    graph = read(people.with_columns(city=pl.format("c{}", pl.int_range(5000) % 900)), links)
    assert Encoding.fit(graph).sources.count("city") == 64


def test_a_table_without_features_gives_the_degree_and_without_links_is_refused():
    assert Encoding.fit(read(PEOPLE["id", "label", "group"], LINKS)).names == [
        "the number of links"
    ]
    graph = read(PEOPLE["id", "label", "group"], LINKS[:0])
    assert graph.features.shape == (200, 0)
    with pytest.raises(InputError, match="No feature is left"):
        brief(graph)


def test_timestamps_keep_their_differences():
    people = PEOPLE.select("id", "label", "group", time=1.7e9 + pl.col("income") / 100)
    encoding = Encoding.fit(graph := read(people, LINKS))
    assert np.corrcoef(encoding.values(graph)[:, 0], PEOPLE["income"])[0, 1] > 0.99999


@pytest.mark.parametrize(
    ("people", "options", "message"),
    [
        (with_cell("income", 4, "twelve"), {}, "'income' holds numbers, but row 5 has 'twelve'"),
        (with_cell("income", 4, "inf"), {}, "'income' has inf in row 5"),
        (with_cell("id", 4, "p000"), {}, "'p000' is repeated .* rows 1 and 5"),
        (with_cell("id", 4, ""), {}, "Row 5 .* has no id"),
        (with_cell("id", 4, "someone"), {}, "names 'p004', which is not in the node table"),
        (PEOPLE.with_columns(x=pl.lit("1,234")), {}, "could be 1234.0 or 1.234"),
        (PEOPLE.with_columns(x=pl.lit("01/02/2024")), {}, "Save its dates as"),
        (PEOPLE.with_columns(label=pl.int_range(200) % 3 - 1), {}, "--unlabeled -1"),
        (PEOPLE, {"label": "Lable"}, "no column 'Lable'. Did you mean 'label'"),
        (PEOPLE, {"label": "income"}, "more than 100 classes"),
        (PEOPLE, {"sensitive": "income"}, "more than 64 groups.*--cut income"),
        (PEOPLE, {"sensitive": "label"}, "given twice"),
        (PEOPLE, {"positive": "maybe"}, "--positive must name one of two classes"),
        (PEOPLE, {"split_column": "city"}, "train, validation or test"),
        (PEOPLE, {"similarity": 0.5}, "either an edge table"),
        (PEOPLE[:0], {}, "has no rows"),
        ([1, 2], {}, "must be a path or a frame"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables(people, options, message):
    with pytest.raises(InputError, match=message):
        read(people, LINKS, **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.csv", None, "No such file"),
        ("n.csv", b"", "is empty"),
        ("n.csv", b"a,*\n1,2\n", "reads as a pattern"),
        ("n.csv", b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4 .* more cells"),
        ("n.csv", b"a,b,c\n1,2,3\n3,4,5\nTotal,6,\n", "last row .* is a 'Total'"),
        ("n.csv", b"a" * 3_000_000, "line of more than"),
        ("n.csv", b",".join(b"c%d" % n for n in range(20_001)), "the limit is 20,000"),
        ("n.csv", bytes(range(256)) * 9, "is not text"),
        ("n.csv.gz", b"a,b\n1,2\n", "Cannot read"),
        ("n.parquet", b"PAR1", "Cannot read"),
        ("n.xlsx", b"PK", "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(name, content, message, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        dgl_fair.read_graph(tmp_path / name, pl.DataFrame())
