"""A card on which the kernels fail costs one line of explanation, and never the run."""

import sys
from pathlib import Path

import pytest
import torch

import dgl_fair
from dgl_fair.devices import choose_device
from dgl_fair.kernels import cards
from dgl_fair.kernels.trial import try_kernels
from dgl_fair.nn import SAGEConv
from dgl_fair.sampling.block import Block
from tests.gpu.helpers import launched_kernels
from tests.gpu.pretend import pretend_cards
from tests.helpers import brief, cli

pytestmark = pytest.mark.gpu
GRAPH = dgl_fair.generate_graph(120, features=6, mean_degree=6)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One card that has never been used."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    with pretend_cards(trusted=False) as machine:
        yield machine


@pytest.fixture
def next_process(machine, monkeypatch):
    """Forgets what only this process knows, and gives any further trial the fault named."""

    def start(fault):
        script = str(Path(__file__).with_name("faulty_trial.py"))
        monkeypatch.setattr(cards, "_TRIAL", [sys.executable, script, fault])
        cards.faults.clear()

    return start


def explanations(caplog):
    return [line for line in caplog.text.splitlines() if "This happens once" not in line]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("no_compiler", "Failed to find C compiler"),
        ("no_header", "Python.h"),
        ("refused_by_amd", "tf32x3"),
        ("wrong_sums", "cuda:0: convolve is off by 1e+00. "),
        ("crash", "crashed with status 139"),
        ("hang", "had not ended"),
    ],
)
def test_auto_says_why_it_takes_the_cpu(next_process, monkeypatch, caplog, fault, reason):
    next_process(fault)
    if fault == "hang":
        monkeypatch.setattr(cards, "_TRIAL_SECONDS", 0.1)
    assert choose_device("auto") == choose_device("auto") == torch.device("cpu")
    (line,) = explanations(caplog)
    assert "Using the CPU" in line
    assert reason in line


def test_a_sound_card_passes_the_trial():
    with pretend_cards(2) as machine:
        verdict = try_kernels(torch.device("cuda", 1))
    assert verdict.fault is None
    assert {name for name, card in machine.launches if card == 1} == {
        name.partition(".")[2] for name in launched_kernels()
    }


def test_an_answer_is_remembered_until_what_it_rests_on_changes(next_process, monkeypatch):
    def chosen(fault):
        next_process(fault)
        return choose_device("auto").type

    assert chosen("full") == "cpu"  # which says nothing of the kernels, and is not kept
    assert chosen("none") == chosen("crash") == "cuda"
    monkeypatch.setattr("triton.__version__", "99.0")
    assert chosen("crash") == chosen("none") == "cpu"
    monkeypatch.setenv("CC", sys.executable)
    assert chosen("none") == "cuda"


def test_doctor_tries_a_card_again(next_process, monkeypatch):
    monkeypatch.setattr("dgl_fair.kernels.trial.CHECKS", {})  # of the CPU
    next_process("crash")
    assert "cuda:0 FAILED: their check crashed" in cli("doctor", status=1).stdout
    next_process("none")
    assert "cuda:0 convolve     ok" in cli("doctor").stdout
    next_process("crash")
    assert choose_device("auto").type == "cuda"


def test_a_cache_that_cannot_be_written_costs_only_the_memory(next_process, tmp_path):
    (tmp_path / "triton").write_text("a file, where a folder should be")
    next_process("none")
    assert choose_device("auto").type == "cuda"


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_nifty_trains_without_triton(machine, monkeypatch, caplog, device):
    monkeypatch.setitem(sys.modules, "triton", None)
    found, wanted = (brief(GRAPH, method="nifty", device=name) for name in (device, "cpu"))
    assert found.model.network.bias.is_cuda == (device == "cuda")
    assert found.predict_proba(GRAPH) == pytest.approx(wanted.predict_proba(GRAPH), abs=1e-3)
    assert not machine.launches
    (line,) = explanations(caplog)
    assert "Triton cannot be imported" in line


def test_a_public_layer_falls_back_on_plain_torch(machine, next_process, caplog):
    next_process("crash")
    block = Block.whole(*map(torch.from_numpy, (GRAPH.indptr, GRAPH.indices)))
    layer, h = SAGEConv(5, 4).eval(), torch.randn(120, 5)
    wanted = layer(block, h)
    found = layer.to("cuda")(block, h.to("cuda"))
    assert found.is_cuda
    assert not machine.launches
    torch.testing.assert_close(found.cpu(), wanted)
    assert "Using plain torch on the card" in explanations(caplog)[0]
