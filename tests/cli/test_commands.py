import json
import shutil
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dgl_fair
from tests.cli.helpers import train
from tests.helpers import BRIEF, ROLES, cli, frames, process


@pytest.fixture(scope="module")
def run(tables, tmp_path_factory):
    train(*tables, *ROLES, "--hidden", 16, "--out", out := tmp_path_factory.mktemp("run"))
    return out


def test_the_run_folder(run):
    names = {"model.json", "model.safetensors", "history.csv", "predictions.parquet"}
    assert {path.name for path in run.iterdir()} == names | {"metrics.json", "report.html"}
    predictions = pl.read_parquet(run / "predictions.parquet")
    assert predictions.columns == ["id", "split", "score", "prediction"]
    assert predictions["id"].to_list() == list(range(1500))
    assert dict(predictions["split"].value_counts().rows()) == {
        "train": 600,
        "validation": 150,
        "test": 750,
    }
    metrics = json.loads((run / "metrics.json").read_text())["test"]
    assert metrics["positive_rate"] == predictions.filter(split="test")["prediction"].mean()
    assert metrics["unfairness"] is None


REAL = {
    "german": "german.csv german_edges.txt --label GoodCustomer --sensitive Gender",
    "bail": "bail.csv bail_edges.txt.gz --label RECID --sensitive WHITE",
    "credit": "credit.csv credit_edges.parquet --label NoDefaultNextMonth --sensitive Age",
    "nba": "nba.csv nba_relationship.txt --id user_id --label SALARY --sensitive country"
    " --unlabeled -1",
    "unc28": "users.csv friends.csv.gz --id user --label student --sensitive gender",
}


@pytest.mark.parametrize("name", REAL)
def test_the_test_graphs_tables_alone_repeat_the_test_scores(real_data, name, tmp_path):
    nodes, edges, *roles = REAL[name].split()
    nodes, edges, run = real_data / name / nodes, real_data / name / edges, tmp_path / "run"
    said = train("--nodes", nodes, "--edges", edges, *roles, *BRIEF, "--out", run).stdout
    assert ("TIME alone gives the label away" in said) == (name == "bail")
    saved, model = pl.read_parquet(run / "predictions.parquet"), dgl_fair.load(run)
    test = dgl_fair.read_graph(nodes, edges, schema=model.schema).split()[1]
    people = pl.read_csv(nodes, infer_schema=False).filter(saved["split"] == "test")
    people.drop(model.schema.label, *model.schema.sensitive).write_csv(tmp_path / "n.csv")
    ids = test.ids if model.schema.id else pl.Series(range(test.num_nodes))
    targets = pl.Series(range(test.num_nodes)).repeat_by(test.indptr[1:] - test.indptr[:-1])
    targets = targets.explode().drop_nulls()
    pl.DataFrame({"a": ids[test.indices], "b": ids[targets]}).write_csv(tmp_path / "e.csv")
    command = "-m dgl_fair predict run --nodes n.csv --edges e.csv --out p.csv"
    process(sys.executable, *command.split(), cwd=tmp_path)
    found = pl.read_csv(tmp_path / "p.csv")["score"].to_list()
    assert found == pytest.approx(saved.filter(split="test")["score"].to_list(), abs=1e-6)


@pytest.mark.parametrize("ids", ["7\n3\n7\n", "id\n7\n3\n7\n", "name,id\na,7\nb,3\nc,7\n"])
def test_predict_only_from_tables_and_from_a_store(run, tables, ids, tmp_path):
    (tmp_path / "ids.txt").write_text(ids)
    cli("prepare", *tables, *ROLES, "--out", store := tmp_path / "store")
    wanted = dgl_fair.load(run).predict(dgl_fair.open_graph(store))[[7, 3, 7]]
    for source in (tables, ["--graph", store]):
        cli("predict", run, *source, "--only", tmp_path / "ids.txt", "--out", tmp_path / "p.csv")
        assert_frame_equal(pl.read_csv(tmp_path / "p.csv"), wanted)


def test_audit_exits_with_3_on_a_breach(run, tables, tmp_path):
    trained = pl.read_parquet(run / "predictions.parquet").filter(split="train")
    trained.select("id").write_csv(tmp_path / "ids.csv")
    cli("audit", run, *tables, "--only", tmp_path / "ids.csv", "--out", tmp_path / "fine")
    cli("predict", run, *tables, "--out", tmp_path / "p.csv")
    chosen = pl.read_csv(tmp_path / "p.csv")["prediction"].replace_strict({0: "A", 1: "B"})
    pl.read_csv(tables[1]).with_columns(group=chosen).drop("label").write_csv(tmp_path / "n.csv")
    result = cli(
        "audit",
        run,
        "--nodes",
        tmp_path / "n.csv",
        *tables[2:],
        "--out",
        tmp_path / "bad",
        status=3,
    )
    assert "Budget: not met" in result.stdout
    assert "is not met" in (tmp_path / "bad" / "report.html").read_text()


def test_help_groups_the_flags():
    assert "\nFairness:\n  --method" in cli("train", "--help").stdout


def test_explain(run, tables):
    assert "Node 12: predicted" in cli("explain", run, *tables, "--node", 12).stdout


@pytest.mark.parametrize("flags", ["--split attached", "--split transductive", "--test-size 0"])
def test_other_splits(tables, flags, tmp_path):
    train(*tables, *ROLES, *BRIEF, *flags.split(), "--out", tmp_path)
    predictions = pl.read_parquet(tmp_path / "predictions.parquet")
    assert predictions["id"].to_list() == list(range(1500))
    tested = (predictions["split"] == "test").sum()
    assert tested == (0 if "size" in flags else 750)
    assert json.loads((tmp_path / "metrics.json").read_text())["test"].get("nodes", 0) == tested


def test_a_table_alone_with_similarity_and_text_that_is_no_formula(tmp_path):
    people = frames()[0].with_columns(
        id="=" + pl.col("id"), label=pl.col("label").replace({"no": "-1", "yes": "@yes"})
    )
    people.write_csv(nodes := tmp_path / "n.csv")
    said = train(
        "--nodes", nodes, "--similarity", 0.9, *ROLES, *BRIEF, "--out", tmp_path / "run"
    ).stderr
    assert "Categories: 'city'" in said
    cli("predict", tmp_path / "run", "--nodes", nodes, "--out", tmp_path / "p.csv")
    found = pl.read_csv(tmp_path / "p.csv", infer_schema=False)
    assert found["id"][0] == "'=p000"
    assert set(found["prediction"]) == {"-1", "'@yes"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train {tables} --label label --out {run}", "not empty"),
        ("train {tables} {roles} --out {run} --resume --hidden 9", "hidden was 16"),
        ("train {tables} --sensitive group --out {new}", "needs a label"),
        ("train {tables} --label label --out {new}", "--sensitive"),
        ("train {tables} {roles} --cut x0 --out {new}", "age=25,60"),
        ("train {tables} {roles} --test-size 1 --out {new}", "between 0 and 1"),
        ("train --dataset germn --out {new}", "Did you mean 'german'"),
        ("train --graph {run} --out {new}", "holds no store"),
        ("train --out {new}", "Give one of"),
        ("predict {new} {tables} --out {new}.csv", "holds no model"),
        ("predict {run} {tables} --out {new}.xls", ".csv or .parquet"),
        ("predict {run} {tables} --out {nodes}", "write over the input"),
    ],
)
def test_errors_name_their_cause_and_write_nothing(run, tables, command, message, tmp_path):
    shutil.copytree(run, copy := tmp_path / "run")
    names = {"tables": " ".join(map(str, tables)), "roles": " ".join(ROLES), "nodes": tables[1]}
    result = cli(*command.format(run=copy, new=tmp_path / "new", **names).split(), status=1)
    assert message in result.stderr
    assert not result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert all(path.read_bytes() == (run / path.name).read_bytes() for path in copy.iterdir())


def test_doctor_fails_when_a_kernel_is_off(monkeypatch):
    assert cli("doctor").stdout.count(" ok: ") >= 6
    monkeypatch.setattr("dgl_fair.kernels.reference.update", lambda x, w, b, relu: x @ w + b)
    assert "FAILED" in cli("doctor", status=1).stdout
