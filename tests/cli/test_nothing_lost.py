"""No command loses an input, a user's file, a finished run or another command's work."""

import json
import shutil
import signal
import warnings
from pathlib import Path

import polars as pl
import pytest

import dgl_fair
from dgl_fair import FairNodeClassifier
from dgl_fair.cli.run_folder import RunFolder
from dgl_fair.errors import DataWarning
from dgl_fair.training.loop import Training
from tests.helpers import BRIEF, ROLES, cli

TABLES = ["--nodes", "people.csv", "--edges", "links.csv"]
#: Without a budget there is no breach, whatever so few steps have learnt.
TRAIN = ["train", *TABLES, *ROLES, *BRIEF, "--method", "plain", "--batch-size", 64]


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def template(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    shutil.copy(tables[1], folder / "people.csv")
    shutil.copy(tables[3], folder / "links.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cli(*TRAIN, "--out", "run")
        cli("prepare", *TABLES, *ROLES, "--out", "store")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "copy"))


def refused(*arguments):
    """Run a command that must fail and leave every file as it was. Returns its message."""
    before = files()
    message = cli(*arguments, status=1).stderr
    assert files() == before
    return message


def before_first(monkeypatch, owner, name, action):
    """Do `action` once, just before the method is next called."""
    method = getattr(owner, name)

    def preceded(*arguments, **keywords):
        monkeypatch.setattr(owner, name, method)
        action()
        return method(*arguments, **keywords)

    monkeypatch.setattr(owner, name, preceded)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", [(Training, "advance"), (FairNodeClassifier, "evaluate")])
def test_a_finished_run_stays_whole_until_its_replacement_is(number, moment, monkeypatch):
    old = files("run")
    before_first(monkeypatch, *moment, lambda: signal.raise_signal(number))
    cli(*TRAIN, "--seed", 1, "--out", "run", "--overwrite", status=128 + number)
    assert files("run").items() > old.items()
    cli(*TRAIN, "--seed", 1, "--out", "run", "--resume")
    cli(*TRAIN, "--seed", 1, "--out", "whole")
    assert set(Path("run").iterdir()) == set(old)
    for name in ("model.safetensors", "predictions.parquet", "metrics.json"):
        new = Path("run", name).read_bytes()
        assert new == Path("whole", name).read_bytes() != old[Path("run", name)]


@pytest.mark.filterwarnings("default::dgl_fair.ModelWarning")
def test_a_stopped_model_says_so_in_one_line_and_never_passes_for_finished(monkeypatch):
    before_first(monkeypatch, Training, "advance", lambda: signal.raise_signal(signal.SIGTERM))
    cli(*TRAIN, "--out", "stopped", status=143)
    said = cli("predict", "stopped", *TABLES, "--out", "scores.csv").stderr
    (line,) = (line for line in said.splitlines() if "Warning" in line)
    assert line.startswith("Warning: ")
    assert "unfinished" in line
    Path("stopped/checkpoint.safetensors").unlink()
    assert "checkpoint in stopped is gone" in refused(*TRAIN, "--out", "stopped", "--resume")


def test_only_our_own_warnings_become_plain_lines(monkeypatch):
    def warn():
        for kind in (DataWarning, DataWarning, FutureWarning):
            warnings.warn("Two\nlines.", kind, stacklevel=1)

    before_first(monkeypatch, FairNodeClassifier, "predict", warn)
    with pytest.warns(FutureWarning) as others:
        said = cli("predict", "run", *TABLES, "--out", "scores.csv").stderr
    assert said.splitlines().count("Warning: Two lines.") == len(others) == 1


@pytest.mark.parametrize("how", ["flag", "torchrun's restart"])
def test_resuming_does_not_bypass_the_guard(how, monkeypatch):
    Path("mine").mkdir()
    Path("mine/history.csv").write_text("precious")
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", str(int(how != "flag")))
    resume = ["--resume"] * (how == "flag")
    assert "not empty" in refused(*TRAIN, "--out", "mine", *resume)
    assert "seed was 0" in refused(*TRAIN, "--seed", 1, "--out", "run", *resume)
    assert "split" in refused(*TRAIN, "--test-size", 0.3, "--out", "run", *resume)
    cli(*TRAIN, "--out", "new", *resume)


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("train --nodes people.csv --edges history.csv {roles} --out .", "history.csv"),
        ("train --nodes people.csv --edges out/h*.csv {roles} --out out", "out/history.csv"),
        ("train --nodes people.csv --edges link {roles} --out out", "out/history.csv"),
        ("sweep --nodes people.csv --edges runs.csv {roles} --out .", "runs.csv"),
        ("bench --nodes people.csv --edges bench.json {roles} --out .", "bench.json"),
        ("audit run {tables} --only metrics.json --out .", "metrics.json"),
        ("audit run {tables} --out run", "run/report.html"),
        ("prepare --graph store --out store", "store/store.json"),
        ("predict run --nodes people.csv --edges out/*.csv --out out/a.csv", "out/a.csv"),
        ("predict run --nodes people.csv --edges out --out out/k=1/a.csv", "out/k=1/a.csv"),
        ("predict run {tables} --only ids.csv --out run/../ids.csv", "ids.csv"),
        ("predict run {tables} --out run/history.csv", "run/history.csv"),
    ],
)
def test_no_output_replaces_an_input_even_with_overwrite(command, victim):
    if not Path(victim).exists():
        Path(victim).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("links.csv", victim)
    Path("link").symlink_to(victim)
    arguments = command.format(tables=" ".join(TABLES), roles=" ".join(ROLES)).split()
    assert "would write over the input" in refused(*arguments, "--overwrite")


@pytest.mark.parametrize("out", ["run/scores.csv", "scores.parquet"])
def test_predict_replaces_only_earlier_scores_unless_told(out):
    predict = ["predict", "run", *TABLES, "--out", out]
    kind = Path(out).suffix[1:]
    read, write = getattr(pl, f"read_{kind}"), getattr(pl.DataFrame, f"write_{kind}")
    cli(*predict)
    write((scores := read(out)).head(3), out)
    cli(*predict)
    assert read(out).equals(scores)
    for mine in (pl.read_csv("people.csv"), scores.with_columns(note=pl.lit("checked"))):
        write(mine, out)
        assert "not a file of scores" in refused(*predict)
    Path(out).write_bytes(b"\xff\x00 anything")
    assert "not a file of scores" in refused(*predict)
    cli(*predict, "--overwrite")
    assert read(out).equals(scores)


@pytest.mark.parametrize(
    "other",
    [
        TRAIN,
        ["audit", "run", *TABLES],
        ["prepare", *TABLES],
        ["sweep", *TABLES],
        ["demo"],
        ["bench"],
    ],
    ids=lambda command: command[0],
)
def test_of_two_commands_into_one_folder_the_second_is_refused(other, monkeypatch):
    def second():
        message = cli(*other, "--out", "both", "--overwrite", status=1).stderr
        assert "Another dgl-fair command is writing to both" in message
        raise KeyboardInterrupt

    before_first(monkeypatch, RunFolder, "train", second)
    cli(*TRAIN, "--out", "both", status=130)
    assert not Path("both").exists()


def test_a_breach_exits_with_3_after_everything_is_written(monkeypatch):
    """Only among the test nodes does the one input that matters tell the groups apart."""
    row = pl.int_range(pl.len())
    tested, label = row % 2 == 1, row // 2 % 2
    pl.read_csv("people.csv").select(
        "id",
        x=label,
        label=label,
        group=pl.when(tested).then(label).otherwise(row // 4 % 2),
        side=pl.when(tested).then(pl.lit("test")).otherwise(pl.lit("train")),
    ).write_csv("people.csv")
    command = [*TRAIN, "--method", "fair", "--epochs", 10, "--split-column", "side", "--out", "bad"]
    shown = cli(*command, status=3).stdout
    assert {path.name for path in files("bad")} == {path.name for path in files("run")}
    assert json.loads(Path("bad/metrics.json").read_text())["test"]["parity_gap"] > 0.5
    assert "not met" in shown
    assert dgl_fair.load("bad").forecast_["sentence"] in " ".join(shown.split())
    before = files()
    cli(*command, "--resume", status=3)
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    assert "already finished" in cli(*command, "--overwrite", status=3).stderr
    assert files() == before
