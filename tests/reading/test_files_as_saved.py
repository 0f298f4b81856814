"""A table, however it was saved, gives the clean file's graph."""

import gzip

import polars as pl
import pytest

import dgl_fair
from dgl_fair.reading import text
from tests.helpers import frames, read

PEOPLE, LINKS = frames()
CLEAN = read(PEOPLE, LINKS)
# Only a title or a comment that is skipped may give a warning.
pytestmark = pytest.mark.filterwarnings(
    "error::dgl_fair.errors.DataWarning", "ignore:.* skipped 1 (title|comment) line"
)


def changed(**columns):
    return PEOPLE.with_columns(**columns).write_csv()


def by_line(change):
    return lambda table: "".join(change(line) + "\n" for line in table.write_csv().splitlines())


EITHER = {
    "clean": lambda t: t.write_csv(),
    "byte-order mark": lambda t: t.write_csv(include_bom=True),
    "crlf": lambda t: t.write_csv(line_terminator="\r\n"),
    "cr": lambda t: t.write_csv(line_terminator="\r"),
    "tabs": lambda t: t.write_csv(separator="\t"),
    "pipes": lambda t: t.write_csv(separator="|"),
    "semicolons and decimal commas": lambda t: t.write_csv(separator=";", decimal_comma=True),
    "all quoted": lambda t: t.write_csv(quote_style="always"),
    "utf-16": lambda t: t.write_csv().encode("utf-16"),
    "windows-1252": lambda t: t.write_csv().encode("cp1252"),
    "padded": by_line(lambda line: line.replace(",", " , ")),
    "trailing separator": by_line(lambda line: line + ","),
    "empty lines": by_line(lambda line: line + "\n"),
    "empty rows": lambda t: t.write_csv() + ("," * (t.width - 1) + "\n") * 3,
    "title": lambda t: "Export of 3 May\n\n" + t.write_csv(),
    "comments": lambda t: "# People, and more\n# Rows: 200\n" + t.write_csv() + "# The end\n",
    "pandas' index": lambda t: t.to_pandas().astype(object).to_csv(),
    "fenced": lambda t: f"```\n{t.write_csv()}```\n",
    "no last newline": lambda t: t.write_csv().rstrip(),
}
NODES_ONLY = {
    **{
        f"missing as {word}": PEOPLE.write_csv(null_value=word)
        for word in ("NA", "null", "#N/A", "?")
    },
    "Yes and No": changed(member=pl.when("member").then(pl.lit("Yes")).otherwise(pl.lit("NO"))),
    "mixed case": changed(
        group=pl.when(pl.int_range(200) % 5 > 0)
        .then("group")
        .otherwise(pl.col("group").str.to_lowercase()),
        label=pl.when(pl.int_range(200) % 7 > 0)
        .then("label")
        .otherwise(pl.col("label").str.to_uppercase()),
    ),
    "currency": changed(income=pl.Series([f"${value:,.2f}" for value in PEOPLE["income"]])),
    **{
        f"dates as {form}": PEOPLE.write_csv(date_format=form)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y")
    },
}
EDGES_ONLY = {
    "no header": LINKS.write_csv(include_header=False),
    "blanks": LINKS.write_csv(include_header=False, separator=" "),
    "lined up": "".join(f"  {a:8}{b}\n" for a, b in LINKS.rows()),
    "snap": "# Nodes: 200\n# From\tTo\n" + LINKS.write_csv(include_header=False, separator="\t"),
    "more columns": LINKS.select(pl.lit("friend").alias("kind"), "a", "b", weight=0.5).write_csv(),
    "both ways and twice": pl.concat([LINKS, LINKS, LINKS.select(a="b", b="a")]).write_csv(),
}


def saved(folder, content):
    (path := folder / "table.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return path


def assert_clean(graph):
    assert graph.schema == CLEAN.schema
    assert graph.ids.equals(CLEAN.ids)
    assert graph.digest == CLEAN.digest


@pytest.mark.parametrize("name", [*EITHER, *NODES_ONLY])
def test_node_tables(name, tmp_path):
    path = saved(tmp_path, NODES_ONLY.get(name) or EITHER[name](PEOPLE))
    assert_clean(read(path, LINKS))
    assert_clean(dgl_fair.read_graph(path, LINKS, schema=CLEAN.schema))


@pytest.mark.parametrize("name", [*EITHER, *EDGES_ONLY])
def test_edge_tables(name, tmp_path):
    assert_clean(read(PEOPLE, saved(tmp_path, EDGES_ONLY.get(name) or EITHER[name](LINKS))))


WRITERS = {
    "t.parquet": pl.DataFrame.write_parquet,
    "t.xlsx": pl.DataFrame.write_excel,
    "t.csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_whole_and_in_parts(name, tmp_path):
    WRITERS[name](PEOPLE, tmp_path / name)
    for number, part in enumerate(LINKS.iter_slices(250)):
        WRITERS[name](part, tmp_path / f"part{number}-{name}")
    assert_clean(read(tmp_path / name, tmp_path / f"part*-{name}"))


def test_a_header_in_other_letter_case(tmp_path):
    path = saved(tmp_path, PEOPLE.rename(str.upper).write_csv())
    assert_clean(dgl_fair.read_graph(path, LINKS, schema=CLEAN.schema))
    assert read(path, LINKS).digest == CLEAN.digest


def test_pandas_frames():
    assert_clean(read(PEOPLE.to_pandas().set_index("id"), LINKS.to_pandas()))


@pytest.mark.parametrize(
    "name", ["clean", "crlf", "semicolons and decimal commas", "padded", "comments"]
)
def test_files_of_many_blocks(name, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 2000)
    assert_clean(read(saved(tmp_path, EITHER[name](PEOPLE)), LINKS))
    assert_clean(read(PEOPLE, saved(tmp_path, EITHER[name](LINKS))))
