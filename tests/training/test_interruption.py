import os
import random
import resource
import signal
import subprocess
import time

import polars as pl
import pytest

import dgl_fair
from dgl_fair import FairNodeClassifier, InputError
from dgl_fair.errors import ModelWarning
from dgl_fair.training import checkpoints
from tests.cli.helpers import train
from tests.helpers import BRIEF, COMMAND, ROLES, brief, process, same_weights

LONG = [*ROLES, *BRIEF, "--epochs", 60, "--batch-size", 64]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backbone": "infomax", "dropout": 0.3, "stability": 0.5},
        {"sampler": "dgl", "adversary": 1},
    ],
    ids=str,
)
def test_ctrl_c_leaves_a_model_and_resuming_ends_as_if_uninterrupted(small, options, tmp_path):
    options = options | {"hidden": 8, "batch_size": 100, "epochs": 8}
    model = FairNodeClassifier(**options)

    def interrupt(row):
        if row["epoch"] == 3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        model.fit(small, callback=interrupt, checkpoint=tmp_path)
    with pytest.warns(ModelWarning, match="unfinished"):
        assert len(model.predict(small)) == 600
    model.fit(small, checkpoint=tmp_path, resume=True)
    whole = brief(small, **options)
    assert same_weights(model, whole)
    assert model.history["loss"].equals(whole.history["loss"])


def test_changed_data_changed_options_and_damage_are_refused(small, tmp_path):
    def resume(graph, hidden=8):
        FairNodeClassifier(hidden=hidden, epochs=2).fit(graph, checkpoint=tmp_path, resume=True)

    resume(small)
    with pytest.raises(InputError, match="hidden was 8 and is now 9"):
        resume(small, 9)
    with pytest.raises(InputError, match="the data"):
        resume(small.split()[0])
    (path := tmp_path / checkpoints.NAME).write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged"):
        resume(small)


@pytest.fixture(scope="module")
def uninterrupted(tables, tmp_path_factory):
    train(*tables, *LONG, "--out", out := tmp_path_factory.mktemp("run"))
    return pl.read_parquet(out / "predictions.parquet")


#: `KILLS=20` repeats the kill at that many random moments, from the first step to the report.
@pytest.mark.parametrize(
    "number", [signal.SIGTERM, *[signal.SIGKILL] * int(os.environ.get("KILLS", 2))]
)
def test_a_killed_command_resumes_to_the_same_scores(
    tables, uninterrupted, number, tmp_path, request
):
    arguments = [*tables, *LONG, "--out", tmp_path]
    with subprocess.Popen([*COMMAND, "train", *map(str, arguments)]) as run:
        while not (tmp_path / "history.csv").exists() and run.poll() is None:
            time.sleep(0.005)
        if number == signal.SIGKILL:
            time.sleep(random.Random(request.node.name).uniform(0, 2.5))
        run.send_signal(number)
    if number == signal.SIGTERM:
        assert run.returncode == 128 + number
        with pytest.warns(ModelWarning, match="unfinished"):
            assert dgl_fair.load(tmp_path).classes_ == [0, 1]
    assert "epoch" in train(*arguments, "--resume").stderr
    assert pl.read_parquet(tmp_path / "predictions.parquet").equals(uninterrupted)
    assert pl.read_csv(tmp_path / "history.csv")["epoch"].to_list() == list(range(1, 61))


def test_a_full_disk_is_an_error_that_spares_the_old_run(tables, tmp_path):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    arguments = [*tables, *ROLES, *BRIEF, "--out", tmp_path]
    train(*arguments)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    done = process(
        *COMMAND, "train", *arguments, "--overwrite", "--seed", 1, status=1, preexec_fn=cap
    )
    assert f"{tmp_path / checkpoints.NAME}: File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
