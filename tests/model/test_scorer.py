import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dgl_fair
from dgl_fair import DataWarning, Graph, InputError
from dgl_fair.choices import BACKBONES
from tests.helpers import brief, frames, read

RANDOM = np.random.default_rng(0)
PEOPLE, LINKS = frames(900)
PEOPLE = PEOPLE.with_columns(
    street=pl.Series(RANDOM.integers(80, size=900)),
    debt=RANDOM.lognormal(0, 2, 900),
    taste=pl.Series(RANDOM.normal(size=(900, 3))),
    busy=LINKS["a"]
    .append(LINKS["b"])
    .to_frame()
    .group_by("a")
    .len()
    .join(PEOPLE["id"].to_frame(), left_on="a", right_on="id", how="right", maintain_order="right")[
        "len"
    ]
    .fill_null(0),
)
#: The label depends on the street, on a band of the income and on the number of links.
PEOPLE = PEOPLE.with_columns(
    label=(pl.col("street") % 2 + pl.col("income").is_between(2300, 3700) + (pl.col("busy") > 5))
    > 1
).drop("busy")
NEW = PEOPLE["id"][-6:].to_list()
LINKS = pl.concat([LINKS, pl.DataFrame({"a": NEW[:1] * 4, "b": [NEW[0], NEW[1], "p003", "p003"]})])
LINKS = LINKS.filter((pl.col("a") != NEW[-1]) & (pl.col("b") != NEW[-1]))  # one has no link


def divided(table):
    """The rows among known people, and those with a newcomer."""
    is_new = pl.any_horizontal(pl.col(pl.String).is_in(NEW))
    return table.filter(~is_new), table.filter(is_new)


(KNOWN, ROWS), (OLD_LINKS, NEW_LINKS) = divided(PEOPLE), divided(LINKS)
READING = {"categorical": "street"}


def assert_same(found, wanted):
    assert found.schema == wanted.schema
    assert found["id", "prediction"].equals(wanted["id", "prediction"])
    assert wanted["score"].n_unique() > len(wanted) / 2
    np.testing.assert_allclose(found["score"], wanted["score"], atol=2e-6)


@pytest.fixture(scope="module")
def model():
    return brief(read(KNOWN, OLD_LINKS, **READING), epochs=15, sensitive_input=True)


@pytest.fixture(scope="module")
def score(model):
    return model.scorer(dgl_fair.read_graph(KNOWN, OLD_LINKS, schema=model.schema))


def joined(model, rows=ROWS, links=LINKS):
    graph = dgl_fair.read_graph(pl.concat([KNOWN, rows]), links, schema=model.schema)
    return model.predict(graph, only=rows["id"])


def test_every_kind_of_input_and_every_form_of_a_request_scores_as_the_joined_graph(model, score):
    encoding, wanted = model.model.encoding, joined(model)
    assert all([encoding.degree, encoding.curves, encoding.category_effect_inputs])
    assert len(encoding.effects) > len(encoding.category_effect_inputs)
    as_text = ROWS.with_columns(pl.exclude("taste").cast(pl.String)).to_dicts()
    assert_same(score(ROWS, NEW_LINKS), wanted)
    assert_same(score(ROWS.to_dicts(), NEW_LINKS.rows()), wanted)
    assert_same(score(as_text, NEW_LINKS.select("b", "a", note=1).to_dicts()), wanted)
    assert_same(score(ROWS.to_pandas().set_index("id"), NEW_LINKS.to_numpy()), wanted)
    assert_same(pickle.loads(pickle.dumps(score))(ROWS.to_pandas(), NEW_LINKS.to_pandas()), wanted)


@pytest.mark.parametrize(
    ("name", "cell", "meaning"),
    [
        ("income", "$1,200.50", 1200.5),
        ("income", "N/A", None),
        ("age", float("nan"), None),
        ("member", "Y", True),
        ("member", 0, False),
        ("city", " OSLO ", "Oslo"),
        ("city", "Lima", "Lima"),
        ("street", pd.NA, None),
        ("joined", "2021-03-04T01:00:00+01:00", date(2021, 3, 4)),
        ("joined", "4 March 2021", date(2021, 3, 4)),
        ("street", 7.0, 7),
        ("street", "new", 1000),
        ("taste", "[1, 2, 3]", [1, 2, 3]),
        ("taste", None, None),
        ("group", "f", "F"),
        ("group", "other", None),
    ],
)
def test_a_cell_means_what_it_would_in_a_table(model, score, name, cell, meaning):
    row = ROWS[-1].with_columns(pl.lit(meaning, ROWS[name].dtype).alias(name))
    assert_same(score(ROWS.row(-1, named=True) | {name: cell}), joined(model, row, OLD_LINKS))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_backbone_and_depth_on_a_store(backbone, tmp_path):
    layers = 1 + list(BACKBONES).index(backbone) % 4
    x, pairs = RANDOM.normal(size=(300, 5)), RANDOM.integers(300, size=(900, 2))
    is_new, directed = pairs.max(1) >= 295, backbone in ("gin", "jk")
    roles = {"label": x[:295, :3].argmax(1), "sensitive": 4, "directed": directed}
    x[:, 4] = x[:, 4] > 0
    Graph.from_arrays(x[:295], pairs[~is_new], **roles).save(tmp_path / "store")
    store = dgl_fair.open_graph(tmp_path / "store")
    model = brief(store, backbone=backbone, layers=layers, epochs=20, calibrate=False)
    wanted = model.predict(Graph.from_arrays(x, pairs, directed=directed), only=range(295, 300))
    assert_same(model.scorer(store)(x[295:], pairs[is_new]), wanted)


@pytest.mark.parametrize("tables", ["weights", "several", "things", "all"])
def test_weights_several_tables_and_shared_things(tables):
    ids, random = PEOPLE["id"], np.random.default_rng(1)
    payments = LINKS.with_columns(amount=random.lognormal(0, 1, len(LINKS)))
    calls = pl.DataFrame({"caller": ids.sample(2000, with_replacement=True, seed=1)})
    calls = calls.with_columns(called=pl.col("caller").shuffle(2))
    devices = pl.DataFrame({"id": ids.append(ids), "device": random.integers(60, size=1800)})
    devices = pl.concat([devices, pl.DataFrame({"id": NEW[:2], "device": [99, 99]})])
    people = PEOPLE.select("id", "income", "group", "label", home=pl.col("street"))
    given, reading = {
        "weights": ([payments], {"weight": "amount"}),
        "several": ([LINKS, calls], {}),
        "things": ([devices], {"via": "device"}),
        "all": (
            [payments, calls, devices.with_columns(amount=random.random(1802))],
            {"weight": "amount", "via": ["device", "home"]},
        ),
    }[tables]
    (known, rows), (old, new) = divided(people), zip(*map(divided, given), strict=True)
    graph = read(known, old, **reading)
    model = brief(graph, epochs=10, calibrate=False, layers=3 if tables == "weights" else 2)
    wanted = model.predict(dgl_fair.read_graph(people, given, schema=model.schema), only=NEW)
    score = model.scorer(graph)
    assert_same(score(rows, new), wanted)
    assert_same(score(rows, [table.rows() for table in new]), wanted)
    assert_same(score(rows, [row for table in new[::-1] for row in table.to_dicts()]), wanted)
    if "weight" in reading:
        with pytest.raises(InputError, match="'amount' is empty in row 1 of edge table 1"):
            score(rows, [[(NEW[0], "p003")]])


def test_threads_share_a_scorer_and_no_call_changes_it(model, score):
    def one(row):
        return score(ROWS[row % 6], [(NEW[row % 6], f"p{other:03}") for other in range(row)])

    wanted = [one(row) for row in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(pl.DataFrame.equals, pool.map(one, range(40)), wanted))
    assert_same(score(ROWS, NEW_LINKS), joined(model))


@pytest.mark.parametrize(
    ("changes", "links", "message"),
    [
        ({"income": "plenty"}, [], "Column 'income' holds numbers, but row 2 has 'plenty'"),
        ({"income": float("inf")}, [], "Column 'income' has inf in row 2"),
        ({"income": [1]}, [], "Column 'income' holds numbers, but row 2"),
        ({"joined": "2021-13-45"}, [], "Column 'joined' holds dates, but row 2"),
        ({"member": "maybe"}, [], "Column 'member' holds booleans, but row 2"),
        ({"taste": [1, 2]}, [], "lists of 3 numbers, but row 2 has 2"),
        ({"id": "p003"}, [], "'p003' in row 2 of the node table is already in the graph"),
        ({"id": NEW[0]}, [], "is repeated in column 'id' of the node table: rows 1 and 2"),
        ({"id": None}, [], "Row 2 of the node table has no id"),
        ({}, [(NEW[0], "nobody")], "row 1 of the edge table names 'nobody', which is not in the"),
        ({}, [("p001", "p002")], "has no newcomer at either end"),
        ({}, [NEW[0], "p001"], "A link is two ids"),
        ({}, [{"x": 1, "y": 2, "z": 3}], r"Name them \['a', 'b'\]"),
    ],
)
def test_a_bad_request_is_refused(score, changes, links, message):
    first, second = ROWS[:2].to_dicts()
    with pytest.raises(InputError, match=message):
        score([first, second | changes], links)


def test_a_misspelt_column_is_refused_and_unknown_ids_may_be_skipped(model, score):
    with pytest.raises(InputError, match=r"no column 'income'\. Did you mean 'Income'"):
        score(ROWS.rename({"income": "Income"}))
    skipping = model.scorer(read(KNOWN, OLD_LINKS, **READING), absent="skip")
    with pytest.warns(DataWarning, match="'nobody'"):
        assert_same(skipping(ROWS, [*NEW_LINKS.rows(), (NEW[0], "nobody")]), joined(model))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_scores_explains_and_refuses_without_polars_threads(model, score):
    graph, wanted = read(KNOWN, OLD_LINKS, **READING), joined(model)
    rows, links = ROWS.to_dicts(), NEW_LINKS.to_dicts()
    reasons = model.reasons(graph, only=["p003"]).rows()

    def work():
        for each in (score, model.scorer(graph)):
            found = each(rows, links)
            np.testing.assert_allclose(
                found["score"].to_numpy(), wanted["score"].to_numpy(), atol=2e-6
            )
        assert [row["id"] for row in found.to_dicts()] == NEW
        with pytest.raises(InputError, match="'income' holds numbers, but row 1 has 'plenty'"):
            score(rows[0] | {"income": "plenty"})
        assert model.reasons(graph, only=["p003"]).rows() == reasons
        assert reasons[0][2] in model.explain(graph, "p003").columns["column"].to_list()

    (child := multiprocessing.get_context("fork").Process(target=work, daemon=True)).start()
    child.join(timeout=300)  # only so that a hang is a failure
    assert child.exitcode == 0
