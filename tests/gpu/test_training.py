from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import dgl_fair
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.kernels.backend import host_loops
from dgl_fair.options import Options
from dgl_fair.training import feeds
from dgl_fair.training.run import Fit
from tests.helpers import brief

pytestmark = pytest.mark.gpu
GRAPH = dgl_fair.generate_graph(120, features=6, mean_degree=6)


def stepper(device, **given):
    options = Options.resolve(hidden=8, fanout=3, batch_size=24, device=device, **given)
    return Fit(GRAPH, options, ProcessGroup()).training.stepper


def losses(device, steps=4, **given):
    take = stepper(device, **given)
    return torch.stack([take(step).cpu() for step in range(steps)])


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"backbone": "gin", "stability": 0.5, "sensitive_input": True, "edge_drop": 0.2},
        {"backbone": "gcn", "precision": "bfloat16", "penalty": "mean"},
        {"sampler": "dgl", "penalty": "wasserstein", "layers": 1},
    ],
    ids=str,
)
def test_training_follows_the_cpu_run(triton_device, given):
    with host_loops("cpu"):
        wanted = losses("cpu", **given)
    torch.testing.assert_close(losses(triton_device.type, **given), wanted, atol=3e-3, rtol=0)


def test_a_streamed_graph_trains_like_a_resident_one(triton_device, monkeypatch):
    resident = losses(triton_device.type, 2)
    monkeypatch.setattr(feeds, "fits", lambda *_: False)
    assert not stepper(triton_device.type).problem.feed.resident
    torch.testing.assert_close(losses(triton_device.type, 2), resident, atol=1e-4, rtol=0)


def test_a_saved_model_predicts_alike_on_both(triton_device, tmp_path):
    with host_loops("cpu"):
        model = brief(GRAPH, device="cpu")
        wanted = model.predict_proba(GRAPH)
    model.save(tmp_path)
    found = dgl_fair.load(tmp_path, device=triton_device.type).predict_proba(GRAPH)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


class Trace(TorchDispatchMode):
    """Each torch op, with its tensors' shapes and its other arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if "set_" not in str(op):  # how Triton's interpreter hands over its arguments
            shown = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.size, args)
            self.calls.append((str(op), str(shown)))
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("given", [{}, {"backbone": "gcn", "stability": 0.5}], ids=str)
def test_steps_repeat_their_ops_and_never_wait_for_a_value(triton_device, given):
    take, traces = stepper(triton_device.type, **given), []
    for step in range(3):
        draw, bounds = take.draw(step, step)
        with Trace() as trace:
            take.learn(step, bounds, draw)
        traces.append(trace.calls)
    assert traces[1] == traces[2]
    assert len(traces[1]) > 50
    waits = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "equal", "bincount")
    assert not [op for op, _ in traces[1] if any(name in op for name in waits)]


def test_a_missing_or_full_gpu_says_what_to_change(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(dgl_fair.InputError, match=r"sees no GPU\. Use --device cpu"):
        brief(GRAPH, device="cuda")

    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(feeds.LocalFeed, "__call__", exhausted)
    with pytest.raises(dgl_fair.InputError, match="Lower batch_size"):
        brief(replace(GRAPH))
