"""The columns that real node tables have, and the styles that their cells are written in."""

import warnings
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dgl_fair
from dgl_fair import InputError
from dgl_fair.errors import DataWarning
from dgl_fair.graph.features import as_table
from dgl_fair.graph.schema import Schema
from dgl_fair.reading import text
from tests.helpers import brief, frames, read

PEOPLE, LINKS = frames()
NO_LINKS = LINKS[:0]
CLEAN = read(PEOPLE, LINKS)
VECTORS = np.random.default_rng(0).normal(size=(200, 3)).round(3)
pytestmark = pytest.mark.filterwarnings("error::dgl_fair.errors.DataWarning")


def features(graph):
    return as_table(graph.features, graph.schema.features)


def column(cells, **options):
    """What a column of text is read as, in a table of its own."""
    graph = dgl_fair.read_graph(pl.DataFrame({"x": cells}), NO_LINKS, **options)
    return features(graph)["x"].to_list()


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series(VECTORS),
        pl.Series(VECTORS.tolist()),
        pl.Series([str(row) for row in VECTORS.tolist()]),
        pl.Series([str(row) for row in VECTORS]),
        *(pl.Series([gap.join(map(str, row)) for row in VECTORS]) for gap in (", ", ",", ";", " ")),
    ],
)
def test_lists_become_numbers(cells):
    people = PEOPLE.with_columns(embedding=cells)
    graph = read(people, LINKS)
    again = dgl_fair.read_graph(people[:1], NO_LINKS, schema=graph.schema)
    places = [f"embedding[{place}]" for place in range(3)]
    np.testing.assert_array_equal(graph.features[places], VECTORS)
    np.testing.assert_array_equal(again.features[places], VECTORS[:1])


def test_lists_and_intervals_in_pandas():
    frame = PEOPLE.to_pandas().assign(embedding=list(VECTORS), mixed=[1, "a"] * 100)
    frame["group"] = pd.cut(frame["age"], [0, 40, 99])
    graph = read(frame, LINKS)
    assert graph.schema.groups == ["(0, 40]", "(40, 99]"]
    np.testing.assert_array_equal(graph.groups, frame["group"].cat.codes)
    assert graph.features["embedding[2]"].to_list() == VECTORS[:, 2].tolist()
    assert graph.features["mixed"][:2].to_list() == ["1", "a"]


def test_a_very_wide_frame_or_file(saved):
    values = np.random.default_rng(0).integers(10, 99, size=(3, 1100))
    frame = pd.DataFrame(values).add_prefix("x")
    for table in (frame, saved(frame.to_csv(index=False) + "# The end\n")):
        with warnings.catch_warnings(action="ignore"):
            graph = dgl_fair.read_graph(table, NO_LINKS)
        np.testing.assert_array_equal(graph.features, values)


def test_lists_of_other_lengths_are_refused():
    with pytest.raises(InputError, match="lists of 2 numbers, but row 3 has 1"):
        column(["[1, 2]", "[3, 4]", "[5]"])
    with pytest.raises(InputError, match=r"row 1 has '\.\.\.'"):
        column([str(np.arange(2000.0)).replace("...", "1 " * 20 + "...")])


@pytest.mark.parametrize(
    ("columns", "wanted"),
    [
        (
            {"train_mask": [1, 0, 0, 0], "val_mask": [0, 1, 0, 0], "test_mask": [0, 0, 1, 0]},
            [0, 1, 2, -1],
        ),
        ({"is_train": ["True", "False"], "is_test": ["False", "True"]}, [0, 2]),
        ({"TrainMask": [True, False]}, [0, 2]),
        ({"test_mask": [True, False]}, [2, 0]),
        ({"split": ["train", "val", "test", None]}, [0, 1, 2, -1]),
    ],
)
def test_masks_are_the_split_and_no_features(columns, wanted):
    repeats = 200 // len(wanted)
    people = PEOPLE.hstack(pl.DataFrame({name: cells * repeats for name, cells in columns.items()}))
    graph = read(people, LINKS)
    assert graph.roles.tolist() == wanted * repeats
    assert graph.schema.features == CLEAN.schema.features
    assert read(people, LINKS, drop=[*columns]).roles is None


def test_a_lone_yes_or_no_column_is_no_split_and_masks_must_not_overlap():
    assert "train" in read(PEOPLE.with_columns(train="member"), LINKS).schema.features
    with pytest.raises(InputError, match="Row 1 is in more than one of the masks"):
        read(PEOPLE.with_columns(train_mask=True, test_mask=True), LINKS)


@pytest.mark.parametrize("quoted", [True, False])
def test_a_table_from_r(quoted, saved):
    options = {"separator": " ", "null_value": "NA", "quote_style": "non_numeric"}
    options = options if quoted else {"separator": "\t"}
    header, *rows = PEOPLE.write_csv(**options).splitlines()
    form = '"{}" {}' if quoted else "{}\t{}"
    content = "\n".join([header, *(form.format(*row) for row in enumerate(rows, 1))])
    assert read(saved(content), LINKS).digest == CLEAN.digest


def test_a_table_without_a_header(saved):
    path = saved(PEOPLE.write_csv(include_header=False))
    graph = read(path, LINKS, id="column 1", sensitive="column 7", label="column 8")
    assert graph.digest == dgl_fair.read_graph(path, LINKS, schema=graph.schema).digest
    assert graph.digest == CLEAN.digest
    with pytest.raises(InputError, match="no header, name its columns by position"):
        read(path, LINKS)


def test_spark_folders_in_the_order_of_their_parts(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.csv.crc").write_bytes(b"crc\0")
    (tmp_path / "part-99.csv").touch()
    for number, part in enumerate(PEOPLE.iter_slices(17)):
        part.write_csv(tmp_path / f"part-{number}.csv")
    assert read(tmp_path, LINKS).digest == read(tmp_path / "*", LINKS).digest == CLEAN.digest


@pytest.mark.parametrize("pattern", ["", "*", "*/*.parquet", "**/*.parquet"])
def test_hive_folders_give_their_column(pattern, tmp_path):
    PEOPLE.write_parquet(tmp_path / "day=1", partition_by="city")
    for part in tmp_path.rglob("*.parquet"):
        pl.read_parquet(part.read_bytes()).drop("city", strict=False).write_parquet(part)
    graph = read(tmp_path / "day=1" / pattern, LINKS)
    assert set(graph.schema.features) == set(CLEAN.schema.features)
    assert dict(zip(graph.ids, graph.features["city"], strict=True)) == dict(
        PEOPLE["id", "city"].rows()
    )


def test_marks_in_the_first_column_are_only_text(saved):
    people = PEOPLE.select(pl.Series("# unit", ["%", "kg", "#2", "kg"] * 50), pl.all())
    wanted = read(people, LINKS).digest
    content = people.write_csv()
    assert read(saved(content), LINKS).digest == wanted
    with pytest.warns(DataWarning, match="skipped 1 comment line: line 202"):
        assert read(saved(content + "#end\n"), LINKS).digest == wanted


def test_a_comment_with_as_many_words_as_columns_is_no_node(saved):
    with pytest.warns(DataWarning, match="skipped 1 comment line: line 3"):
        graph = dgl_fair.read_graph(saved("id x y\n1 2 3\n% 3 4\n5 6 7\n"), NO_LINKS, id="id")
    assert graph.ids.to_list() == [1, 5]


def test_repeated_names(saved):
    def with_copy(name, cells):
        content = PEOPLE.with_columns(copy=cells).write_csv()
        return saved(content.replace("copy", name, 1))

    for name in ("age", "label"):
        assert read(with_copy(name, name), LINKS).digest == CLEAN.digest
    two = with_copy("age", pl.col("income") / 7)
    assert list(read(two, LINKS).schema.features)[-1] == "age_duplicated_0"
    assert read(two, LINKS, drop="age").digest == read(PEOPLE.drop("age"), LINKS).digest
    with pytest.raises(InputError, match="two different columns named 'label'"):
        read(with_copy("label", "group"), LINKS)


@pytest.mark.parametrize("block", [1000, 1 << 20])
def test_quotes_inside_cells(block, saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", block)
    people = PEOPLE.with_columns(city=PEOPLE["city"].clone().scatter([50, 90], '15" laptop'))
    assert (
        read(saved(people.write_csv(quote_style="never")), LINKS).digest
        == read(people, LINKS).digest
    )
    people = PEOPLE.with_columns(pl.col("city").replace("Oslo", 'Oslo,\n# "Norway"'))
    assert read(saved(people.write_csv()), LINKS).digest == read(people, LINKS).digest


@pytest.mark.parametrize("rows", [[50], [50, 90]])
def test_a_quote_that_is_not_closed_swallows_no_rows(rows, saved):
    people = PEOPLE.with_columns(last=PEOPLE["city"].clone().scatter(rows, '"Oslo'))
    with pytest.raises(InputError, match=r"Line 52 of .* opens a quote"):
        read(saved(people.write_csv(quote_style="never")), LINKS)


@pytest.mark.parametrize("last", ["p200,12.5", "(200 rows)"])
def test_a_short_line_is_no_node(last, saved):
    with pytest.raises(InputError, match=r"Line 202 of .* has only \d of the table's 8 cells"):
        read(saved(PEOPLE.write_csv() + last), LINKS)


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["$51,509", "$950"], [51509, 950]),
        (["51.509 €", "950 €"], [51509, 950]),
        (["1,23,456", "(1 234)", "12%"], [123456, -1234, 0.12]),
        (["05", *map(str, range(10, 20))], [5, *range(10, 20)]),
        (["02134", "02134", "90210"], ["02134", "02134", "90210"]),
        (["192.168.100.200", "10.100.200.250"], ["192.168.100.200", "10.100.200.250"]),
        (["192.0.2.1", "::1", "1.2.3"], ["192.0.2.1", "::1", "1.2.3"]),
        (["555 1234", "555 9876"], ["555 1234", "555 9876"]),
        (["1.2.3", "1.10.0"], ["1.2.3", "1.10.0"]),
    ],
)
def test_numbers_and_what_only_looks_like_them(cells, wanted):
    assert column(cells) == pytest.approx(wanted)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-01 10:15:00 UTC",
        "2024-03-01T10:15:00Z",
        "2024-03-01 11:15:00 +0100",
        "2024-03-01T11:15:00+01:00[Europe/Paris]",
        "2024-03-01 05:15:00.000-05",
        "Fri, 01 Mar 2024 10:15:00 GMT",
        "March 1, 2024 10:15 AM EST",
    ],
)
def test_dates_with_a_zone(cell):
    assert column([cell]) == [datetime(2024, 3, 1, 10, 15)]


@pytest.mark.parametrize("block", [1000, 1 << 20])
def test_a_spreadsheets_errors_are_empty_cells_even_in_the_first_column(block, saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", block)
    people = PEOPLE.select(PEOPLE["income"].cast(str).scatter(70, "#DIV/0!"), pl.exclude("income"))
    with pytest.warns(DataWarning, match="'income' has a spreadsheet's error, such as #DIV/0!"):
        graph = read(saved(people.write_csv()), LINKS)
    assert (
        graph.features["income"].to_list() == PEOPLE["income"].clone().scatter(70, None).to_list()
    )


def test_one_column_settles_the_style_of_the_others(saved):
    content = "a;b;c;d\n950;1,5;03/04/2024;13/04/2024\n1.200;2,5;05/04/2024;14/04/2024\n"
    found = features(dgl_fair.read_graph(saved(content), NO_LINKS))
    assert found["a"].to_list() == [950, 1200]
    assert found["c"][0] == datetime(2024, 4, 3)
    with pytest.raises(InputError, match=r"'1\.200' in row 2, which could be 1\.2 or 1200"):
        column(["950", "1.200"])
    with pytest.warns(DataWarning, match="read as a decimal point"):
        assert column(["86.792"]) == pytest.approx([86.792])


@pytest.mark.parametrize(
    ("shows_style", "either_way", "wanted"),
    [
        ("1.000,50", "86.792", 86792),
        ("1,000.50", "86,792", 86792),
        ("0.5", "86.792", 86.792),
        ("13/04/2024", "03/04/2024", datetime(2024, 4, 3)),
        ("04/13/2024", "03/04/2024", datetime(2024, 3, 4)),
    ],
)
def test_a_row_alone_is_read_as_it_was_in_the_full_table(shows_style, either_way, wanted):
    schema = dgl_fair.read_graph(pl.DataFrame({"x": [shows_style, either_way]}), NO_LINKS).schema
    wanted = [wanted if isinstance(wanted, datetime) else pytest.approx(wanted)]
    assert column([either_way], schema=schema) == wanted


def test_the_style_is_saved_with_the_model_and_yields_to_a_table_that_shows_another(
    saved, tmp_path
):
    people = PEOPLE.with_columns(rate=pl.col("age").fill_null(1) + 0.5, debt=pl.lit("86.792"))
    brief(read(saved(people.write_csv(separator=";", decimal_comma=True)), LINKS)).save(
        tmp_path / "run"
    )
    schema = dgl_fair.load(tmp_path / "run").schema

    def debt(rate):
        row = people[:1].with_columns(rate=pl.lit(rate), income=pl.lit("7"))
        return dgl_fair.read_graph(row, NO_LINKS, schema=schema).features["debt"][0]

    assert (debt("2"), debt("2,5"), debt("2.5")) == (86792, 86792, 86.792)


def test_a_model_that_saved_no_styles_reads_each_column_as_it_did_in_training():
    table = pl.DataFrame({"a": ["950", "1.200"], "b": ["1,5", "2,5"]})
    schema = Schema(features={"a": "number", "b": "number"})
    found = dgl_fair.read_graph(table, NO_LINKS, schema=schema).features
    np.testing.assert_allclose(found, [[950, 1.5], [1.2, 2.5]])


def test_a_style_that_only_a_late_block_shows_holds_for_the_early_ones(saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 100)
    path = saved("x;y\n" + "7;1\n" * 60 + "1.200;1\n" * 60 + "0,5;1\n")
    assert dgl_fair.read_graph(path, NO_LINKS).features[:, 0].tolist() == [7] * 60 + [1200] * 60 + [
        0.5
    ]
