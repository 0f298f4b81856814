"""Which columns are the ends, which lines are edges, and what is no edge table at all."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dgl_fair
from dgl_fair import InputError
from dgl_fair.errors import DataWarning
from dgl_fair.reading import text
from tests.helpers import edge_set

COUNT = 60
RANDOM = np.random.default_rng(0)
PEOPLE = pl.DataFrame({"id": np.arange(COUNT), "x": RANDOM.normal(size=COUNT)})
A, B = RANDOM.integers(2, COUNT, size=(2, 90))
KIND = RANDOM.integers(3, size=90)
WANTED = {(a, b) for a, b in zip(A.tolist(), B.tolist(), strict=True) if a != b}
pytestmark = pytest.mark.filterwarnings("error::dgl_fair.errors.DataWarning")


def read(edges, people=PEOPLE, **options):
    return dgl_fair.read_graph(people, edges, **{"id": "id", "directed": True} | options)


def lines(form):
    return "".join(form.format(a=a, b=b, k=k) + "\n" for a, b, k in zip(A, B, KIND, strict=True))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("source_id", "target_id"),
        (":START_ID(Person)", ":END_ID(Person)"),
        ("~from", "~to"),
        ("FromNodeId", "ToNodeId"),
        ("Src", "Dst"),
        ("node_1", "node_2"),
    ],
)
def test_usual_names_are_the_ends_wherever_they_stand(source, target, saved):
    table = pl.DataFrame({"type": KIND, target: B, "years": KIND + 5, source: A})
    assert edge_set(read(table)) == edge_set(read(saved(table.write_csv()))) == WANTED


@pytest.mark.parametrize("other", [KIND + 0.5, KIND + 2020, ["2020-01-15"] * 90, ["friend"] * 90])
def test_the_only_two_columns_that_could_be_ends_are_the_ends(other, saved):
    table = pl.DataFrame({"other": other, "user": A, "friend": B})
    assert edge_set(read(table)) == edge_set(read(saved(table.write_csv()))) == WANTED


@pytest.mark.parametrize("order", ["user relation friend", "relation user friend"])
def test_a_small_integer_column_is_never_taken_for_an_end(order):
    table = pl.DataFrame({"user": A, "relation": KIND, "friend": B})[order.split()]
    with pytest.raises(InputError, match=r"Node ids are in .*'relation'.*--source and --target"):
        read(table)
    assert edge_set(read(table, source="user", target="friend")) == WANTED
    places = {
        end: table.columns.index(name) + 1
        for end, name in (("source", "user"), ("target", "friend"))
    }
    assert edge_set(read(table, **places)) == WANTED


def test_a_rating_does_not_stand_in_for_an_end_whose_nodes_are_all_absent():
    with pytest.raises(InputError, match="Cannot tell which columns"):
        read(pl.DataFrame({"user": A, "item": B + 1000, "rating": KIND}))


def test_without_a_header_the_ends_are_the_first_two_columns_or_those_at_given_positions(saved):
    assert edge_set(read(saved(lines("{a} {b} {k}")))) == WANTED
    assert edge_set(read(pd.DataFrame(np.stack([A, B, KIND], 1)))) == WANTED
    path = saved(lines("{b},{k},{a}"))
    assert edge_set(read(path, source=3, target="column 1")) == WANTED
    with pytest.raises(InputError, match="Cannot tell which columns"):
        read(path)
    with pytest.raises(InputError, match="positions count from 1"):
        read(path, source=0, target=2)
    with pytest.raises(InputError, match="Cannot tell which columns"):
        read(saved(pd.DataFrame({"a": A, "b": B})[:50].to_csv(header=False)))


def test_the_ends_are_saved_and_serve_new_tables_that_have_them():
    table = pl.DataFrame({"relation": KIND, "payee": B, "payer": A})
    schema = read(table, source="payer", target="payee").schema
    assert edge_set(read(table, schema=schema)) == WANTED
    assert edge_set(read(pl.DataFrame({"to": B, "from": A}), schema=schema)) == WANTED
    by_position = read(table, source=3, target=2).schema
    assert edge_set(read(table["payer", "relation", "payee"], schema=by_position)) == WANTED


def test_several_tables_are_one_graph_and_each_uses_the_names_that_it_has(saved):
    payments = pl.DataFrame({"payee": B, "kind": KIND, "payer": A})[:50]
    calls = saved(pl.DataFrame({"caller": A, "kind": KIND, "called": B})[40:].write_csv())
    names = {"source": ["payer", "caller"], "target": ["payee", "called"]}
    assert edge_set(read([payments, calls], **names)) == WANTED
    with pytest.raises(InputError, match=r"table\.txt has no two columns that --source"):
        read([payments, calls], source="payer", target="payee")
    with pytest.raises(InputError, match="both --source and --target"):
        read(payments, source="payer")


def test_the_parts_of_a_table_share_their_ends(saved, tmp_path):
    saved("target,source\n1,2\n", "part-1.csv")
    saved("source,target\n3,4\n", "part-2.csv")
    assert edge_set(read(tmp_path)) == {(2, 1), (3, 4)}
    saved("5,6\n", "part-3.csv")
    with pytest.raises(InputError, match=r"part-3\.csv lacks the columns"):
        read(tmp_path)


def test_a_few_weighted_edges_are_no_matrix(saved):
    assert edge_set(read(saved("5 2 3\n2 3 1\n3 4 2\n"))) == {(5, 2), (2, 3), (3, 4)}


EVERY_EDGE = {
    "percent comments": "% sym unweighted\n% 50 50 50\n" + lines("{a} {b}"),
    "many comments": "# About this file\n" * 200 + lines("{a}\t{b}"),
    "weights on later lines": "".join(
        f"{a},{b}{',0.5' * (row > 11)}\n" for row, (a, b) in enumerate(zip(A, B, strict=True))
    ),
    "weights on later lines only": lines("{a},{b}") + lines("{a},{b},2"),
    "networkx": lines("{a} {b} {{'weight': {k}}}"),
    "a repeated name": "Person.id|Person.id|since\n" + lines("{a}|{b}|2020-01-15"),
    "a header in a comment": "# kind target source\n" + lines("{k} {b} {a}"),
    "pandas with index": pd.DataFrame(np.stack([A, B], 1)).to_csv(),
    "R": '"from" "to"\n' + "".join(f'"{n + 1}" {A[n]} {B[n]}\n' for n in range(90)),
    "a tag before the ends": "tag,from,to\n" + lines("# {k},{a},{b}"),
    "quotes after blanks": "from, to\n" + lines('"{a}", "{b}"'),
    "mixed line ends": lines("{a},{b}").replace("\n", "\r", 30).replace("\n", "\r\n", 30),
}


@pytest.mark.parametrize("block", [400, 1 << 20])
@pytest.mark.parametrize("name", EVERY_EDGE)
def test_every_edge_is_read(name, block, saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", block if name != "many comments" else 5000)
    assert edge_set(read(saved(EVERY_EDGE[name]))) == WANTED


@pytest.mark.parametrize("mark", ["#", "%", "# "])
@pytest.mark.parametrize("header", ["", "source,target\n"])
def test_ids_that_start_like_comments_are_ids(mark, header, saved):
    people = saved(PEOPLE.with_columns(id=mark + pl.col("id").cast(str)).write_csv(), "people.csv")
    path = saved(header + lines(f"{mark}{{a}},{mark}{{b}}"))
    assert edge_set(read(path, people)) == WANTED
    if mark != "# ":
        with pytest.raises(InputError, match="1 of 91 edges"):
            read(saved(path.read_text() + f"{mark}99,{mark}3\n"), people)


def test_skipped_lines_are_reported(saved):
    path = saved("Friends\n# A comment\na,b\n" + lines("{a},{b}") + "#0,1\n\n# The end\n")
    with pytest.warns(DataWarning) as caught:
        graph = read(path)
    assert edge_set(graph) == WANTED
    assert [str(warning.message) for warning in caught] == [
        f"In {path}, skipped 1 title line: line 1, 'Friends'.",
        f"In {path}, skipped 2 comment lines, the first being line 94, '#0 1'.",
    ]
    assert f"In {path}, skipped 1 comment line: line 2, '# A comment'." in graph.notes


@pytest.mark.parametrize("first", ["900,901", "900,3", "3,", "#N/A,3"])
def test_edges_to_absent_nodes_are_counted_even_in_the_first_line(first, saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 200)
    path = saved(f"{first}\n" + lines("{a},{b}") + "5,902\n903,5\n")
    with pytest.raises(InputError, match=r"3 of 93 edges .* line 1 of .* --absent skip"):
        read(path)
    with pytest.warns(DataWarning, match="3 of 93 edges"):
        graph = read(path, absent="skip")
    assert edge_set(graph) == WANTED
    with pytest.warns(DataWarning, match="3 of 93 edges"):
        assert edge_set(read(path, schema=graph.schema)) == WANTED
    with pytest.raises(InputError, match="3 of 93 edges"):
        read(path, schema=graph.schema, absent="refuse")


def test_a_first_edge_between_absent_text_ids_is_no_header(saved):
    people = PEOPLE.with_columns(id=pl.format("p{}", "id"))
    with pytest.raises(InputError, match=r"line 1 of .* names 'p98'"):
        read(saved("p98,p99\n" + lines("p{a},p{b}")), people)


def test_a_first_row_of_0_1_is_an_edge_only_where_the_edges_would_start_so(saved):
    in_order = "0,1\n" + "".join(f"{a},{b}\n" for a, b in sorted(WANTED))
    assert edge_set(read(saved(in_order))) == WANTED | {(0, 1)}
    path = saved("0,1\n" + lines("{a},{b}"))
    with pytest.raises(InputError, match="may be a header"):
        read(path)
    assert edge_set(read(path, source=0, target=1)) == WANTED
    assert edge_set(read(path, source="column 1", target="column 2")) == WANTED | {(0, 1)}


def matrix():
    dense = np.zeros((COUNT, COUNT), int)
    dense[A, B] = 1
    return pd.DataFrame(dense)


NO_EDGE_TABLE = {
    "matrix": (matrix().to_csv(header=False, index=False), "adjacency matrix"),
    "matrix and empty lines": (matrix().to_csv(header=False, index=False) + "\n" * 5, "matrix"),
    "labelled matrix": (matrix().to_csv(), "adjacency matrix"),
    "weighted matrix": ((matrix() * 0.25).to_csv(header=False, index=False), "adjacency matrix"),
    "two rows": (pd.DataFrame([A, B]).to_csv(header=False, index=False), "2 × E"),
    "two rows and a header": (pd.DataFrame([A, B]).to_csv(index=False), "2 × E"),
    "adjacency list": ("0 1 2 3\n1 4\n2 5 6\n3 7\n4 8\n", "adjacency list"),
    "GraphML": ('<?xml version="1.0"?>\n<graphml>\n</graphml>\n', "GraphML.*CSV"),
    "JSON": ("[[1, 2], [3, 4]]", "is JSON"),
    "no bytes": ("", "is empty.*only the header"),
    "only comments": ("# Nothing\n", "is empty but for comments"),
    "one column": (lines("{a}-{b}"), "needs two columns"),
    "another separator": ("12  30\n" + lines("{a}\t{b}"), "Line 1 of .* only 1 of"),
    "shifted numbers": (
        "n,from,to\n" + lines("7,{a},{b}") + "1,000,4,5\n",
        "Line 92 .* more cells",
    ),
    "a short line": ("n,from,to\n" + lines("7,{a},{b}") + "4,5\n", "Line 92 .* only 2 of"),
    "shifted ends": ("name,from,to\n" + lines("x,{a},{b}") + "x,3,4,5\n", "Line 92 .* more cells"),
}


@pytest.mark.parametrize("name", NO_EDGE_TABLE)
def test_what_is_no_edge_table_is_refused_by_name(name, saved):
    content, message = NO_EDGE_TABLE[name]
    for absent in ("refuse", "skip"):
        with pytest.raises(InputError, match=message):
            read(saved(content), absent=absent)


def test_a_matrix_or_two_rows_in_a_frame_and_graphml_by_its_name(saved):
    for edges, message in (
        (matrix(), "adjacency matrix"),
        (pl.DataFrame(np.stack([A, B])), "2 × E"),
        (saved("", "links.graphml"), "is GraphML"),
    ):
        with pytest.raises(InputError, match=message):
            read(edges)


@pytest.mark.parametrize("header", ["source,target", "a b\n", "user,friend,weight\n\n"])
def test_a_header_alone_means_no_links(header, saved):
    assert read(saved(header)).num_edges == 0


LINKS = pl.DataFrame({"source": A, "target": B})
SHUFFLED = PEOPLE.sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize(
    ("people", "name"),
    [
        (SHUFFLED, "id"),
        (SHUFFLED.rename({"id": "person"}), "person"),
        (SHUFFLED.with_columns(pl.col("id") + 1), "id"),
        (PEOPLE.with_columns(pl.col("id") + 1), "id"),  # the edges name no node 0
    ],
)
def test_row_numbers_do_not_stand_in_for_a_column_of_ids(people, name, saved):
    for table in (people, saved(people.write_csv(), "people.csv")):
        with pytest.raises(InputError, match=f"--id '{name}'.* --drop '{name}'"):
            read(LINKS, table, id=None)
        assert edge_set(graph := read(LINKS, table, id=None, drop=name)) == WANTED
        assert edge_set(read(LINKS, table, id=None, schema=graph.schema)) == WANTED


def test_row_numbers_do_not_stand_in_for_an_index(saved):
    frame = PEOPLE.to_pandas().drop(columns="id").sort_values("x")
    with pytest.raises(InputError, match=re.escape("frame.reset_index(drop=True)")):
        read(LINKS, frame, id=None)
    with pytest.raises(InputError, match="'Unnamed: 0' holds the row numbers in another order"):
        read(LINKS, saved(frame.to_csv(), "people.csv"), id=None)
    graph = read(LINKS, frame.rename_axis("id"))
    assert {(graph.ids[a], graph.ids[b]) for a, b in edge_set(graph)} == WANTED


def test_a_new_table_whose_counter_is_out_of_order_is_refused_too():
    schema = read(LINKS, id=None).schema
    with pytest.raises(InputError, match="Column 'id' holds the row numbers in another order"):
        read(LINKS, SHUFFLED, id=None, schema=schema)
