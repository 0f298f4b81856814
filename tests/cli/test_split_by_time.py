from datetime import date

import polars as pl

from tests.helpers import BRIEF, ROLES, cli, frames


def test_later_people_are_the_test_from_tables_and_from_a_store(tmp_path):
    people, links = frames()
    people.write_csv(nodes := tmp_path / "people.csv")
    links.with_columns(amount=pl.int_range(len(links))).write_csv(edges := tmp_path / "links.csv")
    tables = ["--nodes", nodes, "--edges", edges, *ROLES, "--time", "joined", "--weight", "amount"]
    cli("prepare", *tables, "--via", "city", "--out", tmp_path / "store")
    after, found = ["--test-after", "2021-06-01", *BRIEF, "--method", "plain"], []
    for source in ([*tables, "--via", "city"], ["--graph", tmp_path / "store"]):
        cli("train", *source, *after, "--epochs", 20, "--overwrite", "--out", tmp_path / "run")
        found.append(pl.read_parquet(tmp_path / "run" / "predictions.parquet"))
    assert found[0].equals(found[1])
    assert (found[0]["split"] == "test").to_list() == list(people["joined"] > date(2021, 6, 1))
    both = cli("train", *tables, *after, "--test-size", 0.2, "--out", tmp_path / "no", status=1)
    assert "Leave out --test-size" in both.output
