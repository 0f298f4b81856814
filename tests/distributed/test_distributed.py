"""Real processes, on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
import torch

import dgl_fair
from dgl_fair.distributed.ranks import ProcessGroup
from tests.helpers import BRIEF, ROLES, cli, process, same_weights

ENV = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "PYTHONFAULTHANDLER": "1"}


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


@pytest.mark.parametrize("split", [(), ("--test-size", 0)], ids=["default", "no test nodes"])
def test_ranks_cross_fit_on_one_store(tables, tmp_path, split):
    cli("prepare", *tables, *ROLES, "--out", tmp_path / "store")
    flags = "--graph", tmp_path / "store", "--epochs", 2, "--max-gap", 0.5, "--no-references"
    command = torchrun("-m", "dgl_fair", "train", *flags, *split, "--out", tmp_path / "run")
    process(*command, env=ENV, timeout=200)
    assert dgl_fair.load(tmp_path / "run").history["epoch"].to_list() == [1, 2]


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


@pytest.mark.parametrize(
    ("fate", "cause"), [("SIGSTOP", "no answer in 3"), ("SIGKILL", "Connection")]
)
def test_a_busy_rank_is_waited_for_and_a_frozen_or_dead_one_is_not(fate, cause):
    command = sys.executable, Path(__file__).with_name("silent_rank.py"), fate
    env = ENV | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    env |= {"DGL_FAIR_TIMEOUT": "3"}
    with subprocess.Popen(command, env=env | {"RANK": "1"}) as other:
        try:
            first = process(*command, env=env | {"RANK": "0"}, status=1, timeout=300)
        finally:
            other.kill()
    assert first.stdout == "[0, 1]\n"
    assert cause in first.stderr.partition("Lost contact with another rank: ")[2]


def test_a_timeout_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("DGL_FAIR_TIMEOUT", "2m")
    with pytest.raises(dgl_fair.InputError, match="whole number of seconds from 2 up, not '2m'"):
        ProcessGroup.join(torch.device("cpu"))


def test_two_servers_on_one_machine_are_refused(tables, tmp_path):
    store, addresses = tmp_path / "store", tmp_path / "ip_config.txt"
    cli("prepare", *tables, *ROLES, "--partitions", 2, "--out", store)
    assert json.loads((store / "partitions" / "graph.json").read_text())["num_nodes"] == 750
    addresses.write_text("127.0.0.1 1\n127.0.0.1 2\n")
    flags = "--graph", store, "--ip-config", addresses, "--out", tmp_path / "run"
    assert "a different machine" in cli("train", *flags, status=1).stderr
