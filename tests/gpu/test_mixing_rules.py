"""A model's whole life on a pretended card: it mixes no devices, and gives what the CPU does."""

import signal
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import dgl_fair
from dgl_fair.kernels import cards
from tests.gpu.pretend import DeviceMistake, pretend_cards
from tests.helpers import frames, read

pytestmark = pytest.mark.gpu

PEOPLE, LINKS = frames(32)
PEOPLE = PEOPLE.select("id", "income", "age", "group", "label", exposure=1 + pl.int_range(32) % 3)
PLAIN = read(PEOPLE, LINKS, drop="exposure")
WEIGHTED = read(
    PEOPLE,
    LINKS.with_columns(amount=1 + pl.int_range(len(LINKS)) % 7),
    weight="amount",
    sample_weight="exposure",
)
NEWCOMER = {"id": "new", "income": 3500, "age": 40, "group": "F"}
#: Free bytes: for everything, and for nothing but a batch.
RESIDENT, STREAMED = 1 << 36, 0
#: A fault to give the card, so that it takes plain torch.
SLOW = "they are slow in the interpreter"


def life(graph, device, folder, **given):
    """Fit, stop, resume, save and load. Returns all that the loaded model then says."""
    options = {"hidden": 32, "fanout": 3, "batch_size": 32, "epochs": 2, "device": device} | given
    model, rows = dgl_fair.FairNodeClassifier(**options), []
    with suppress(KeyboardInterrupt):
        model.fit(graph, callback=lambda _: signal.raise_signal(signal.SIGINT), checkpoint=folder)
    model.fit(graph, callback=rows.append, checkpoint=folder, resume=True)
    assert [row["epoch"] for row in rows] == [2]
    model.save(folder / "model")
    loaded = dgl_fair.load(folder / "model", device=device)
    assert model.model.network.bias.device.type == loaded.model.network.bias.device.type == device
    link = ("new", "p003", 2) if graph is WEIGHTED else ("new", "p003")
    report = loaded.evaluate(graph)
    return {
        "losses": model.history["loss"],
        "scores": loaded.predict(graph)["score"],
        "a few scores": loaded.predict_proba(graph, only=["p001"]),
        "embedding": loaded.embed(graph),
        "audit": report["auroc"],
        "reasons": loaded.reasons(graph, only=["p001"])["effect"].sum(),
        "newcomer": loaded.scorer(graph)([NEWCOMER], [link])["score"],
    }


def assert_alike(found, wanted):
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], atol=0.01, err_msg=name)


@pytest.mark.parametrize(
    ("graph", "first_hop", "free"),
    [
        pytest.param(PLAIN, "exact", RESIDENT, id="exact, resident"),
        pytest.param(PLAIN, "exact", STREAMED, id="exact, streamed"),
        pytest.param(WEIGHTED, "sampled", RESIDENT, id="weighted, resident"),
        pytest.param(WEIGHTED, "sampled", STREAMED, id="weighted, streamed"),
    ],
)
def test_with_the_kernels(tmp_path, graph, first_hop, free):
    wanted = life(graph, "cpu", tmp_path / "cpu", first_hop=first_hop)
    with pretend_cards() as machine:
        machine.free = free
        found = life(graph, "cuda", tmp_path / "cuda", first_hop=first_hop)
    assert_alike(found, wanted)
    launched = {name for name, _ in machine.launches}
    assert {"_convolve", "_solve", "_head", "_forces"} <= launched
    assert any(name.startswith("_draw") for name in launched) == (free == RESIDENT)


@pytest.mark.parametrize(
    "given",
    [
        {"method": "nifty", "backbone": "gin", "precision": "bfloat16", "positive_rate": 0.3},
        {"method": "fairgnn"},
        {"method": "robustgcn"},
        {"backbone": "infomax", "dropout": 0.2, "criterion": "odds"},
        {"backbone": "jk", "sampler": "dgl", "penalty": "wasserstein", "sparsity": 0.1},
    ],
    ids=str,
)
def test_other_methods_in_plain_torch(tmp_path, given):
    with pretend_cards() as machine:
        cards.faults[0] = SLOW
        found = life(WEIGHTED, "cuda", tmp_path, **given)
    assert not machine.launches
    assert all(np.isfinite(np.asarray(value)).all() for value in found.values())


@pytest.mark.parametrize(
    ("target", "mistake", "complaint"),
    [
        ("dgl_fair.nn.layer.Table.to", lambda table, _: table, "_convolve runs on card 0"),
        ("dgl_fair.training.stepper.upload", lambda tensors, _: tensors, "mixes devices"),
        ("torch.Tensor.cpu", lambda tensor: tensor, "mixes devices|NumPy cannot read"),
    ],
    ids=["a table stays on the host", "the labels do", "a result stays on the card"],
)
def test_a_planted_mistake_is_caught(tmp_path, target, mistake, complaint):
    with pretend_cards(), pytest.MonkeyPatch.context() as patch:
        if "_convolve" not in complaint:
            cards.faults[0] = SLOW
        patch.setattr(target, mistake)
        with pytest.raises(DeviceMistake, match=complaint):
            life(PLAIN, "cuda", tmp_path, first_hop="sampled")
