import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

import dgl_fair
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.options import Options
from dgl_fair.training.replay import _Inputs
from dgl_fair.training.run import Fit

pytestmark = pytest.mark.gpu
needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA graphs need a card.")
GRAPH = dgl_fair.generate_graph(3000, features=6, mean_degree=6)
WEIGHTS = np.random.default_rng(0).lognormal(size=len(GRAPH.indices)).astype(np.float32)
GRAPHS = {
    "usual": GRAPH,
    "five groups": dgl_fair.generate_graph(3000, features=6, mean_degree=6, shares=(0.2,) * 5),
    "three classes": replace(
        GRAPH,
        labels=GRAPH.labels + (GRAPH.features[:, 0] > 0),
        schema=replace(GRAPH.schema, classes=[0, 1, 2]),
    ),
    "weighted links": replace(GRAPH, weights=WEIGHTS),
}


def stepper(graph=GRAPH, **given):
    options = Options.resolve(**{"hidden": 64, "fanout": 3, "batch_size": 96} | given)
    return Fit(graph, options, ProcessGroup()).training.stepper


replaying = partial(stepper, cuda_graph=True)


def losses(take, steps=range(14)):
    return torch.stack([take(step) for step in steps]).cpu()


@needs_a_card
@pytest.mark.parametrize(
    ("graph", "given"),
    [
        *((name, {}) for name in GRAPHS),
        ("usual", {"first_hop": "sampled", "layers": 3}),
        ("usual", {"method": "plain"}),
        ("usual", {"method": "nifty"}),
        ("usual", {"backbone": "gin", "stability": 0.5, "sensitive_input": True}),
        ("usual", {"backbone": "gcn", "precision": "bfloat16", "penalty": "mean"}),
        ("usual", {"backbone": "mlp", "sparsity": 0.3, "criterion": "odds"}),
        ("usual", {"backbone": "jk", "lipschitz": "all", "min_ratio": 0.9}),
        ("usual", {"positive_rate": 0.1, "validation_size": 0.2}),
    ],
    ids=str,
)
def test_a_card_replays_what_eager_steps_would_do(graph, given):
    replayed, eager = (stepper(GRAPHS[graph], cuda_graph=flag, **given) for flag in (True, False))
    torch.testing.assert_close(losses(replayed), losses(eager), atol=1e-3, rtol=0)
    assert replayed.replay.graphs
    assert eager.replay is None


@needs_a_card
def test_a_graph_outlives_other_work_on_the_card():
    wanted, take = losses(stepper(cuda_graph=False)), replaying()
    first = losses(take, range(5))
    points = torch.randn(400, 4, device="cuda")
    for size in range(10, 310):  # more sizes of clouds than are cached
        dgl_fair.objectives.sinkhorn_divergence(points[:size], points[size:], epsilon=5.0)
    gc.collect()
    torch.cuda.empty_cache()
    found = torch.cat([first, losses(take, range(5, 14))])
    torch.testing.assert_close(found, wanted, atol=1e-3, rtol=0)


@needs_a_card
def test_threads_capture_side_by_side():
    wanted = losses(stepper(cuda_graph=False))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: losses(replaying()), range(12)):
            torch.testing.assert_close(found, wanted, atol=1e-3, rtol=0)


@needs_a_card
def test_what_cannot_be_replayed_is_refused():
    assert stepper(dropout=0.1).replay is None
    with pytest.raises(dgl_fair.InputError, match="cuda_graph needs no adversary, no dropout"):
        replaying(dropout=0.1)


def test_the_cpu_never_replays():
    assert stepper(device="cpu").replay is None
    with pytest.raises(dgl_fair.InputError, match="cuda_graph needs a GPU"):
        replaying(device="cpu")


def test_one_buffer_carries_each_steps_inputs_whole(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    monkeypatch.setattr(torch.cuda, "Event", MagicMock)
    draw = stepper(device="cpu", cuda_graph=False, stability=0.5).draw
    inputs = _Inputs(draw(0, 0)[0], torch.device("cpu"))
    for step in (1, 2):
        wanted = list(draw(step, step)[0])
        torch.testing.assert_close(inputs.send(wanted), wanted, atol=0, rtol=0)
