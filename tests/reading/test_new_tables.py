"""Reading tables for a trained model: other keywords, similarity edges, and chosen nodes."""

from dataclasses import replace

import click
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from click.testing import CliRunner

import dgl_fair
from dgl_fair import InputError
from dgl_fair.cli import flags
from dgl_fair.files import write_table
from dgl_fair.reading.ids import read_id_list
from tests.helpers import ROLES, cli, frames, read

PEOPLE, LINKS = frames()
CLEAN = read(PEOPLE, LINKS)


def test_keywords_say_where_things_are_in_new_tables():
    trained = read(PEOPLE, LINKS, sensitive="age", cut={"age": [40]}, drop="group")
    people = PEOPLE.rename({"id": "key", "label": "outcome", "age": "years"})
    names = {"id": "key", "label": "outcome", "sensitive": "years"}
    assert (
        dgl_fair.read_graph(people, LINKS, schema=trained.schema, **names).digest == trained.digest
    )
    same = {"directed": False, "positive": "yes", "cut": {"age": [40]}, "drop": "group"}
    assert (
        dgl_fair.read_graph(PEOPLE, LINKS, schema=trained.schema, **same).digest == trained.digest
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"directed": True}, "directed=True conflicts with the model"),
        ({"positive": "no"}, "positive='no' conflicts"),
        ({"drop": "age"}, "drop='age' conflicts"),
        ({"categorical": "age"}, "categorical='age' conflicts"),
        ({"cut": {"group": [3]}}, "cut=.* conflicts"),
        ({"similarity": 0.5}, "similarity=0.5 conflicts"),
        ({"sensitive": ["group", "city"]}, "sensitive=.* conflicts"),
        ({"sensitive": "nope"}, "no column 'nope'"),
        ({"label": "nope"}, "no column 'nope'"),
        ({"absent": "ignore"}, "absent must be refuse or skip"),
    ],
    ids=str,
)
def test_keywords_that_a_model_cannot_honour_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        dgl_fair.read_graph(PEOPLE, LINKS, schema=CLEAN.schema, **keywords)


def test_a_table_too_small_for_like_neighbours_is_refused():
    schema = read(PEOPLE, None, similarity=0.9).schema
    assert dgl_fair.read_graph(PEOPLE[:50], schema=schema).num_edges >= 25
    with pytest.raises(InputError, match=r"among 49 .* at least 50\. Add the rows .* --only"):
        dgl_fair.read_graph(PEOPLE[:49], schema=schema)
    for rows, needed in ((None, "20"), (10**6, "1,000")):
        with pytest.raises(InputError, match=f"at least {needed}"):
            dgl_fair.read_graph(PEOPLE[:5], schema=replace(schema, similarity_rows=rows))


@pytest.mark.parametrize(
    "kind",
    [np.array, list, torch.tensor, pd.Series, pl.Series, lambda mask: pd.array(mask, "boolean")],
)
def test_only_takes_a_mask_even_where_0_and_1_are_ids(kind):
    graph, mask = dgl_fair.generate_graph(30), np.arange(30) % 7 == 3
    assert graph.only(kind(mask)).targets.tolist() == [3, 10, 17, 24]
    with pytest.raises(InputError, match="each of the graph's 30 nodes, not 29"):
        graph.only(kind(mask[1:]))
    with pytest.raises(InputError, match="selects no node"):
        graph.only(kind(mask & False))


@pytest.mark.parametrize("columns", [["id"], ["id", "score"]])
def test_ids_that_were_written_as_text_can_be_given_back(columns, tmp_path):
    ids = ["@alice", "-Kx9a", "'=b", "=c", "Ann Lee", "#7"]
    graph = dgl_fair.read_graph(pl.DataFrame({"name": ids}), LINKS[:0], id="name")
    write_table(path := tmp_path / "p.csv", pl.DataFrame({"id": ids[::-1], "score": 0.5})[columns])
    assert "'@alice" in path.read_text()
    assert graph.only(read_id_list(path, graph.ids, "name")).targets.tolist() == [5, 4, 3, 2, 1, 0]


def test_the_command_joins_edge_tables_and_shows_each_note_once(tmp_path):
    PEOPLE.write_csv(nodes := tmp_path / "n.csv")
    LINKS[:300].write_csv(first := tmp_path / "1.csv")
    links = LINKS[300:].vstack(pl.DataFrame({"a": "p000", "b": "p999"}))
    links.select(c="b", d="a").write_csv(second := tmp_path / "2.csv")
    tables = ["--nodes", nodes, "--edges", first, "--edges", second, "--absent", "skip"]
    ends = ["--source", "a", "--target", "b", "--source", "d", "--target", "c"]
    said = cli("prepare", *tables, *ends, *ROLES, "--out", tmp_path / "store").output
    assert said.count("1 of 601 edges has an end that is absent") == 1
    joined = dgl_fair.open_graph(tmp_path / "store")
    assert replace(joined, links=()).digest == CLEAN.digest
    assert [table["name"] for table in joined.schema.tables] == ["1", "2"]
    twice = cli("prepare", *tables, "--nodes", nodes, "--out", tmp_path / "other", status=2)
    assert "'--nodes': give it once" in twice.output


def test_help_groups_every_flag_by_purpose():
    @click.command(cls=flags.Command)
    @flags.source
    @flags.options
    @click.option("--novel")
    def command():
        pass

    sections = CliRunner().invoke(command, "--help").output.split("\n\n")[1:]
    listed = [
        (line.split()[0], section.split(":")[0])
        for section in sections
        for line in section.splitlines()
        if line.startswith("  --")
    ]
    assert len(listed) == len(command.params) + 1
    assert {("--absent", "Edges"), ("--max-gap", "Fairness"), ("--novel", "Other options")} <= {
        *listed
    }
