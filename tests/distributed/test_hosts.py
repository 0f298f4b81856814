"""Training across two hosts, whose link is cut in the middle of the run."""

import sys

import numpy as np
import polars as pl
import pytest

import dgl_fair
from tests.distributed.hosts import ADDRESSES, two_hosts, wait_until
from tests.helpers import COMMAND, ROLES, cli

EPOCHS, SPLIT = 30, ["--split", "transductive"]
LOST = "Error: Lost contact with"


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("DGL_FAIR_TIMEOUT", "8")
    with two_hosts(tmp_path) as hosts:
        yield hosts


def prepare(folder, *flags, count=8000, seed=0):
    """A store in which a label follows the one heavy link's other end, and the groups differ.

    Half of the people have a sample weight of almost nothing, and are all labelled 1.
    """
    random, ids = np.random.default_rng(seed), np.arange(count)
    group, merit, counts = random.integers(2, size=count), random.normal(size=count), ids % 4 < 2
    proxy = group + random.normal(0, 0.3, count)
    label = np.where(counts, merit[ids ^ 1] + 0.8 * (group - 0.5) > 0, 1).astype(int)
    people = {"id": ids, "income": np.exp(2 * merit), "proxy": proxy, "group": group}
    pl.DataFrame(people | {"label": label, "exposure": np.where(counts, 1, 1e-3)}).write_csv(
        folder / "people.csv"
    )
    light = random.integers(count, size=(2, 5 * count))
    ends = np.hstack([[ids[::2], ids[1::2]], light])
    amounts = np.where(np.arange(ends.shape[1]) < count // 2, 500, 1)
    pl.DataFrame({"a": ends[0], "b": ends[1], "amount": amounts}).write_csv(folder / "links.csv")
    tables = "--nodes", folder / "people.csv", "--edges", folder / "links.csv"
    pl.DataFrame({"id": ids, "device": random.integers(count, size=count)}).write_csv(
        folder / "devices.csv"
    )
    tables += "--edges", folder / "devices.csv", "--via", "device"
    weights = "--weight", "amount", "--sample-weight", "exposure"
    cli("prepare", *tables, *ROLES, *weights, *flags, "--out", folder / "store")
    sizes = "--hidden", 32, "--batch-size", 500, "--fanout", 5, "--epochs", EPOCHS
    return ["train", "--graph", folder / "store", *sizes, "--no-references"]


def start_trainers(hosts, train, *launcher, **variables):
    """One on each host, with a run folder of its own."""
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nnodes", 2, *launcher
    return [
        hosts.start(
            host,
            *(*torchrun, "--node-rank", host, "--master-addr", ADDRESSES[0]),
            *("-m", "dgl_fair", *train, "--out", hosts.folder / f"run-{host}"),
            **variables,
        )
        for host in (0, 1)
    ]


def cut_during_training(hosts, trainers):
    history = hosts.folder / "run-0" / "history.csv"

    def is_under_way():
        assert [trainer.poll() for trainer in trainers] == [None, None]
        return history.exists() and history.read_text().count("\n") > EPOCHS // 2

    wait_until(is_under_way)
    hosts.cut()


def check_model(folder):
    model = dgl_fair.load(folder / "run-0")
    assert model.history["epoch"].to_list() == list(range(1, EPOCHS + 1))
    assert model.history["steps"][0] == 4
    assert model.model.encoding.shared_inputs
    assert not (folder / "run-1").exists()
    train, test = dgl_fair.open_graph(folder / "store").split(kind="transductive")
    alone = dgl_fair.FairNodeClassifier(**model.get_params()).fit(train)
    # The history's figure is from the edges as training drew them, so it rests on their weights.
    found, wanted = (one.history["validation_auroc"].max() for one in (model, alone))
    assert found == pytest.approx(wanted, abs=0.03)
    # By their weights half of the labels are 1, and by their number three quarters.
    assert model.predict(test)["score"].mean() == pytest.approx(0.5, abs=0.08)
    # The forecast is of the population's gap. The test nodes are too few to stand for it.
    (fresh := folder / "fresh").mkdir()
    prepare(fresh, count=100_000, seed=1)
    report = model.evaluate(dgl_fair.open_graph(fresh / "store"), thorough=False)
    assert report["auroc"] > 0.9
    assert model.forecast_["gap"] < 0.03
    assert report["parity_gap"] < model.forecast_["interval"][1]


def test_torchrun_resumes_once_the_link_is_back(hosts):
    trainers = start_trainers(hosts, [*prepare(hosts.folder), *SPLIT], "--max-restarts", 1)
    cut_during_training(hosts, trainers)
    wait_until(lambda: all(f"{LOST} another rank" in trainer.said for trainer in trainers))
    hosts.mend()
    assert [trainer.status() for trainer in trainers] == [0, 0]
    assert "Resuming from epoch" in trainers[0].said
    check_model(hosts.folder)


def test_a_run_from_dgl_servers_ends_and_can_be_resumed(hosts, monkeypatch):
    monkeypatch.setenv("DGL_NUM_CLIENT", "2")
    (addresses := hosts.folder / "ip_config.txt").write_text("\n".join(ADDRESSES))
    train = [*prepare(hosts.folder, "--partitions", 2, *SPLIT), "--ip-config", addresses]

    def start(*flags):
        command = *COMMAND, *train, "--out", hosts.folder / "run-0"
        servers = [
            hosts.start(n, *command, DGL_ROLE="server", DGL_SERVER_ID=str(n)) for n in (0, 1)
        ]
        return servers, start_trainers(hosts, [*train, *flags])

    servers, trainers = start()
    cut_during_training(hosts, trainers)
    for trainer in trainers:
        assert trainer.status() == 1
        assert LOST in trainer.said
    for server in servers:
        server.stop()
    hosts.mend()
    servers, trainers = start("--resume")
    assert [job.status() for job in trainers + servers] == [0] * 4
    assert "Resuming from epoch" in trainers[0].said
    check_model(hosts.folder)
