"""Several edge tables, weights, things, times and sample weights, as they are read and kept."""

import pickle
from collections import Counter
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

import dgl_fair
from dgl_fair import InputError
from dgl_fair.errors import DataWarning
from tests.helpers import edge_set, read

RANDOM = np.random.default_rng(0)
COUNT = 60


def days(count):
    return np.datetime64("2025-01-13") + RANDOM.integers(500, size=count)


def someone(count):
    return RANDOM.integers(COUNT, size=count)


PEOPLE = pl.DataFrame(
    {
        "id": np.arange(COUNT),
        "x": RANDOM.normal(size=COUNT),
        "group": RANDOM.choice(["F", "M"], COUNT),
        "label": RANDOM.integers(2, size=COUNT),
        "when": days(COUNT),
        "exposure": RANDOM.integers(1, 5, COUNT),
    }
)
PAYMENTS = pl.DataFrame(
    {
        "when": days(900),
        "amount": RANDOM.integers(5000, size=900) / 4,
        "payer": someone(900),
        "payee": someone(900),
    }
)
CALLS = pl.DataFrame({"from": someone(200), "to": someone(200)})
DEVICES = pl.DataFrame({"device": someone(90) // 2, "id": someone(90), "when": days(90)})
ALL = {"weight": "amount", "via": "device", "time": "when", "sample_weight": "exposure"}


def totals(rows, directed=False):
    """Each pair's total amount, by plain Python."""
    sums = Counter()
    for payer, payee, amount in rows["payer", "payee", "amount"].rows():
        if payer != payee and amount:
            sums.update({(payer, payee): amount} | ({} if directed else {(payee, payer): amount}))
    return dict(sums)


def dgls_weights(graph):
    g = graph.to_dgl()
    pairs = zip(*(graph.ids[end.numpy()] for end in g.edges()), strict=True)
    return dict(zip(pairs, g.edata["w"].tolist(), strict=True))


def held(graph, table=-1):
    """The pairs of a person's id and a thing's."""
    links = graph.links[table]
    people = graph.ids[np.repeat(np.arange(graph.num_nodes), np.diff(links.indptr))]
    return set(zip(people, links.things[links.indices], strict=True))


@pytest.mark.parametrize("directed", [False, True])
def test_repeated_pairs_add_up_also_in_a_split_and_through_dgl(directed):
    graph = read(PEOPLE.drop("when"), PAYMENTS, weight="amount", directed=directed)
    wanted = totals(PAYMENTS, directed)
    assert dgls_weights(graph) == wanted
    half = graph.split()[0]
    assert dgls_weights(half) == {pair: w for pair, w in wanted.items() if {*pair} <= {*half.ids}}
    g = graph.to_dgl().formats(["coo", "csr", "csc"])
    shuffled = g.edge_subgraph(RANDOM.permutation(g.num_edges()), relabel_nodes=False)
    assert dgls_weights(dgl_fair.Graph.from_dgl(shuffled, features="x", weight="w")) == wanted


def test_tables_with_one_weight_column_add_up_and_other_units_count_by_their_links():
    whole = read(PEOPLE, PAYMENTS, weight="amount")
    parts = read(PEOPLE, [PAYMENTS[:400], PAYMENTS[400:]], weight="amount")
    np.testing.assert_array_equal(parts.weights, whole.weights)
    payments = pl.DataFrame({"payer": 0, "payee": [1, 2], "amount": [100, 300]})
    calls = pl.DataFrame({"from": 0, "to": [2, 3, 4]})
    mixed = read(PEOPLE, [payments, calls], weight="amount")
    assert mixed.weights[:4].tolist() == pytest.approx(np.array([0.5, 1.5 + 1, 1, 1]) * 4 / 5)


def test_the_unit_changes_no_bit():
    dollars = PAYMENTS.with_columns(pl.col("amount") / 100)
    for tables in ([], [CALLS]):
        one, other = (read(PEOPLE, [t, *tables], weight="amount") for t in (PAYMENTS, dollars))
        assert one.digest == other.digest != read(PEOPLE, [PAYMENTS[:, 2:], *tables]).digest


@pytest.mark.parametrize(
    "text",
    [
        'payer,payee,Amount\n0,1,"$1,200.50"\n\n1,2,3\n0,1,0.5\n',
        "payer;payee;amount\n0;1;1.200,50\n1;2;3\n0;1;0,5\n",
        "amount,payer,payee\n1201,0,1\n3,1,2\n0,5,6\n",
    ],
)
def test_amounts_as_people_write_them(text, tmp_path):
    (path := tmp_path / "p.csv").write_text(text)
    graph = read(PEOPLE, path, weight="amount", directed=True)
    assert dgls_weights(graph) == {(0, 1): 1201, (1, 2): 3}


def test_a_table_without_a_header_has_its_columns_by_position(tmp_path):
    (path := tmp_path / "p.txt").write_text("3 1 2.5 10\n4 1 0.5 30\n")
    graph = read(PEOPLE.drop("when"), path, weight=3, time=4, directed=True)
    assert dgls_weights(graph) == {(3, 1): 2.5, (4, 1): 0.5}
    assert graph.split(after=10)[0].ids.to_list() == [1, 3]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,-3,2025-01-01", "'amount' has '-3' in line 4 of .*p.csv. A weight is"),
        ("1,2,,2025-01-01", "'amount' is empty in line 4 of"),
        ("1,2,n/a,2025-01-01", "'amount' has 'n/a' in line 4 of"),
        ("1,2,lots,2025-01-01", "'amount' has 'lots' in line 4 of"),
        ("1,2,inf,2025-01-01", "'amount' has 'inf' in line 4 of"),
        ("1,2,1,200,2025-01-01", "Line 4 of .* has more cells"),
        ("1,2,3,", "'when' is empty in line 4 of"),
        ("1,2,3,soon", "'when' has 'soon' in line 4 of"),
    ],
)
def test_a_bad_cell_is_refused_with_its_table_column_and_line(row, message, tmp_path):
    good = "0,1,2.5,2025-01-01\n"
    (path := tmp_path / "p.csv").write_text(f"payer,payee,amount,when\n{good}\n{row}\n{good * 3}")
    with pytest.raises(InputError, match=message):
        read(PEOPLE, [CALLS, path], weight="amount", time="when")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weight": "amonut"}, "No edge table has the column 'amonut'.* mean 'amount'"),
        ({"via": ["device", "phone"]}, "No table has the column 'phone'"),
        ({"time": "date"}, "No table has the column 'date'"),
        ({"time": "amount"}, "'amount' is given twice"),
        ({"sample_weight": "x"}, "'x' has -.* in row 2 of the node table"),
        ({"sample_weight": "label"}, "is the id or the label"),
        ({"time": ["x", "when"]}, "more than one of the times"),
        ({"weight": ["amount", "payee"]}, "more than one of the columns that --weight"),
        ({"nodes": PEOPLE.with_columns(when=2020)}, "edge table 1. These are dates, but"),
        ({"edges": [PAYMENTS, DEVICES.with_columns(id=99)]}, "row 1 of edge table 2 names 99"),
        ({"edges": [PAYMENTS, DEVICES.select("device", a="id", b="id")]}, "Name it with --source"),
    ],
)
def test_what_cannot_be_meant_is_refused(changes, message):
    nodes = PEOPLE.with_columns(x=0.5 - pl.int_range(COUNT))
    with pytest.raises(InputError, match=message):
        read(**{"nodes": nodes, "edges": [PAYMENTS, DEVICES]} | ALL | changes)


def test_things_have_their_own_ids_and_an_empty_cell_links_nobody(tmp_path):
    (path := tmp_path / "d.csv").write_text("who,device\n1,007\n2,7\n3,7\n3,7\n4,\n5,NA\n6,NA\n")
    graph = read(PEOPLE, path, via="device")
    assert held(graph) == {(1, "007"), (2, "7"), (3, "7")}
    assert (graph.num_nodes, graph.num_edges, graph.num_things) == (COUNT, 0, 2)
    assert "is empty in 3 of 7 rows" in graph.notes[-1]
    g = graph.to_dgl()
    assert g.ndata["thing"].nonzero().flatten().tolist() == [60, 61]
    assert g.ndata["y"][60:].tolist() == [-1, -1]
    assert g.predecessors(61).tolist() == [2, 3]


def test_things_with_blanks_and_times_with_clocks(tmp_path):
    rows = [f"{n},{n // 2} High St,2025-03-01 10:0{n}:00" for n in range(8)]
    (path := tmp_path / "d.csv").write_text("\n".join(["who,address,when", *rows]))
    graph = read(PEOPLE.drop("when"), path, via="address", time="when")
    assert held(graph) == {(n, f"{n // 2} High St") for n in range(8)}
    assert graph.split(after="2025-03-01T11:02+01:00")[0].num_nodes == 3


def test_things_may_be_in_the_node_table_in_several_tables_or_beside_two_ends():
    nodes = PEOPLE.with_columns(device=pl.when(pl.col("id") == 5).then(pl.lit("b")))
    logins = pl.DataFrame({"id": [1], "device": "a", "address": "b"})
    payments = pl.DataFrame({"from": [2], "to": 3, "device": "b"})
    graph = read(nodes, [logins, payments], via=["device", "address"])
    assert [table["via"] for table in graph.schema.tables] == ["device", "address", None]
    assert (held(graph, 0), held(graph, 1)) == ({(1, "a"), (2, "b"), (5, "b")}, {(1, "b")})
    assert edge_set(graph) == {(2, 3), (3, 2)}
    assert "device" not in graph.schema.features
    assert held(read(nodes, None, via="device")) == {(5, "b")}


@pytest.fixture(scope="module")
def graph():
    return read(PEOPLE, [PAYMENTS, CALLS, DEVICES], **ALL)


@pytest.mark.parametrize(
    "after",
    ["2025-09-01", date(2025, 9, 1), datetime(2025, 9, 1, tzinfo=UTC), np.datetime64("2025-09-01")],
)
def test_a_split_by_time_is_the_tables_as_they_were(graph, after):
    train, test = graph.split(after=after)
    early = pl.col("when") <= date(2025, 9, 1)
    tables = [PAYMENTS.filter(early), CALLS, DEVICES.filter(early)]
    with pytest.warns(DataWarning, match="absent"):
        then = read(PEOPLE.filter(early), tables, **ALL, absent="skip")
    assert (train.digest, held(train)) == (then.digest, held(then))
    assert list(train.schema.features) == ["x"]
    assert test.ids[test.targets].equals(PEOPLE.filter(~early)["id"])
    assert test.digest == graph.digest


def test_without_their_own_times_people_are_known_from_their_first_link():
    train, test = read(PEOPLE.drop("when"), PAYMENTS, time="when").split(after="2025-01-25")
    early = PAYMENTS.filter(pl.col("when") <= date(2025, 1, 25), pl.col("payer") != pl.col("payee"))
    assert {*train.ids} == {*early["payer"], *early["payee"]}
    assert train.num_nodes + len(test.targets) == COUNT


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"after": "2030-01-01"}, "Everyone is known by"),
        ({"after": "2020-01-01"}, "Nobody is known by"),
        ({"after": "1/9/2025"}, "needs a date such as"),
        ({"after": "2025-09-01", "kind": "transductive"}, "later people into training"),
    ],
)
def test_a_split_that_cannot_be_is_refused(graph, given, message):
    with pytest.raises(InputError, match=message):
        graph.split(**given)
    with pytest.raises(InputError, match="needs times"):
        read(PEOPLE, CALLS).split(after="2025-09-01")


@pytest.mark.parametrize("tables", [[PAYMENTS, CALLS, DEVICES], [DEVICES[:0], PAYMENTS]])
def test_a_store_and_a_pickle_keep_it_all(tables, tmp_path):
    graph = read(PEOPLE, tables, **ALL)
    graph.save(tmp_path)
    graph.save(tmp_path, overwrite=True)
    stored = dgl_fair.open_graph(tmp_path)
    for copy in (stored, pickle.loads(pickle.dumps(stored))):
        assert (copy.digest, copy.schema.tables) == (graph.digest, graph.schema.tables)
        for how in ({"after": "2025-09-01"}, {"seed": 1}):
            assert copy.split(**how)[0].digest == graph.split(**how)[0].digest


def test_new_tables_are_matched_to_the_models_in_any_order(graph):
    for tables in ([DEVICES, CALLS, PAYMENTS], [CALLS[:9], DEVICES, PAYMENTS, CALLS[9:]]):
        assert dgl_fair.read_graph(PEOPLE, tables, schema=graph.schema).digest == graph.digest
    renamed = [PAYMENTS.rename({"amount": "sum"}), CALLS, DEVICES.rename({"device": "phone"})]
    again = dgl_fair.read_graph(PEOPLE, renamed, schema=graph.schema, weight="sum", via="phone")
    assert again.digest == graph.digest
    bare = [table.drop("when", strict=False)[:0] for table in (PAYMENTS, CALLS, DEVICES)]
    assert dgl_fair.read_graph(PEOPLE["id", "x"], bare, schema=graph.schema).num_edges == 0
    unknown = PEOPLE.with_columns(exposure=None, when=None)
    with pytest.raises(InputError, match="'exposure' is empty in row 1 of the node table"):
        dgl_fair.read_graph(unknown, bare, schema=graph.schema)
    dropped = dgl_fair.read_graph(unknown, bare, schema=graph.schema, drop=["exposure", "when"])
    assert (dropped.sample_weights, dropped.times) == (None, None)
    for tables, message in [
        ([PAYMENTS, CALLS], "also needs the links of 'device'"),
        ([PAYMENTS, DEVICES], "also needs the links of 'from–to'"),
        ([PAYMENTS.drop("amount"), CALLS, DEVICES], "edge table 1 has no column 'amount'"),
    ]:
        with pytest.raises(InputError, match=message):
            dgl_fair.read_graph(PEOPLE, tables, schema=graph.schema)


def test_tables_with_one_header_are_told_apart_by_their_names_or_else_their_order(tmp_path):
    CALLS[:50].write_csv(friends := tmp_path / "friends.csv")
    CALLS[50:].write_csv(calls := tmp_path / "calls.csv")
    graph = read(PEOPLE, [friends, calls])
    for tables in ([calls, friends], [CALLS[:50], CALLS[50:]], [CALLS[50:], friends]):
        assert dgl_fair.read_graph(PEOPLE, tables, schema=graph.schema).digest == graph.digest
    assert read(PEOPLE, [calls, friends]).digest != graph.digest
    with pytest.raises(InputError, match="in this order: 'friends', 'calls'"):
        dgl_fair.read_graph(PEOPLE, CALLS, schema=graph.schema)


def test_a_new_amount_is_read_with_the_decimal_mark_of_training(tmp_path):
    (old := tmp_path / "old.csv").write_text("payer;payee;amount\n0;1;2,5\n")
    (new := tmp_path / "new.csv").write_text("payer;payee;amount\n0;1;1.200\n")
    schema = read(PEOPLE, old, weight="amount").schema
    assert dgls_weights(dgl_fair.read_graph(PEOPLE, new, schema=schema))[0, 1] == 1200
