"""Real processes, on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import psutil
import pytest

import dgl_fair
from tests.helpers import BRIEF, COMMAND, ROLES, cli, process, same_weights

ENV = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "PYTHONFAULTHANDLER": "1"}

#: Runs a command with shared memory of its own.
ANOTHER_MACHINE = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "-"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def torchrun(*arguments):
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-port {free_port()}"
    return [sys.executable, *launcher.split(), "--master-addr", "127.0.0.1", *map(str, arguments)]


def test_ranks_share_an_epoch_and_keep_equal_weights(tmp_path):
    process(*torchrun(Path(__file__).with_name("two_ranks.py"), tmp_path), env=ENV, timeout=200)
    for name, steps in (("auto", 4), ("rare", 48), ("stopped", 5)):
        first, second = (dgl_fair.load(tmp_path / f"{name}-{rank}") for rank in (0, 1))
        assert same_weights(first, second)
        assert first.history["loss"].equals(second.history["loss"])
        assert first.history["steps"][0] == steps
        assert first.forecast_ == second.forecast_
        assert first.model.finished == second.model.finished == (name != "stopped")


def test_torchrun_restarts_a_dead_worker_from_the_checkpoint(tables, tmp_path):
    cli("prepare", *tables, *ROLES, "--out", tmp_path / "store")

    def command(out):
        flags = "--graph", tmp_path / "store", *BRIEF, "--epochs", 60, "--batch-size", 64
        return torchrun("--max-restarts", 1, "-m", "dgl_fair", "train", *flags, "--out", out)

    process(*command(whole := tmp_path / "whole"), env=ENV, timeout=200)
    history = tmp_path / "run" / "history.csv"
    with subprocess.Popen(
        command(history.parent), env=ENV, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and not (
            history.exists() and history.read_text().count("\n") > 30
        ):
            time.sleep(0.005)
        psutil.Process(run.pid).children()[-1].kill()
        said = run.communicate(timeout=200)[1]
    assert run.returncode == 0, said
    assert "Resuming from epoch" in said
    assert said.count("Wrote ") == 1
    one, other = (pl.read_parquet(out / "predictions.parquet") for out in (whole, history.parent))
    assert one.equals(other)


def test_training_from_two_dgl_servers(tables, tmp_path):
    if subprocess.run([*ANOTHER_MACHINE, "true"]).returncode:
        pytest.skip("This system allows no mount namespace, in which to run a second server.")
    store, addresses, out = tmp_path / "store", tmp_path / "ip_config.txt", tmp_path / "run"
    cli("prepare", *tables, *ROLES, "--partitions", 2, "--out", store)
    flags = ["train", "--graph", store, "--ip-config", addresses, "--out", out]
    flags = [*map(str, [*flags, "--hidden", 32, "--batch-size", 100, "--epochs", 25])]
    addresses.write_text("127.0.0.1 1\n127.0.0.1 2\n")
    assert "a different machine" in cli(*flags, status=1).stderr
    addresses.write_text(f"127.0.0.1 {free_port()}\n127.0.0.2 {free_port()}\n")
    env = ENV | {"DGL_NUM_CLIENT": "2"}
    with ExitStack() as stack:
        for number, machine in (("0", []), ("1", ANOTHER_MACHINE)):
            role = {"DGL_ROLE": "server", "DGL_SERVER_ID": number}
            stack.callback(subprocess.Popen([*machine, *COMMAND, *flags], env=env | role).kill)
        process(*torchrun("-m", "dgl_fair", *flags), env=env, timeout=90)
    assert dgl_fair.load(out).history["steps"][0] == 4
    _, test = dgl_fair.open_graph(store).split()
    report = dgl_fair.load(out).evaluate(test, thorough=False)
    assert report["auroc"] > 0.7
    forecast = dgl_fair.load(out).forecast_
    assert forecast["gap"] < 0.03
    assert report["parity_gap"] < forecast["interval"][1]
    assert json.loads((store / "partitions" / "graph.json").read_text())["num_nodes"] == 750
