"""The whole GPU check and benchmark: `python -m bench.gpu`. It writes runs/gpu.json.

Without a GPU it is a dry run of the same steps: Triton's interpreter, and a small graph on the CPU.
"""

import argparse
import subprocess
import sys
from functools import partial

import torch

import dgl_fair
from bench.torch_baseline import TorchBaseline
from dgl_fair.benchmark.machine import stamp
from dgl_fair.benchmark.timing import median_seconds
from dgl_fair.benchmark.transport import fastest_peer, gradient
from dgl_fair.datasets.generator import POKEC_NODES
from dgl_fair.devices import choose_device
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.files import write_json
from dgl_fair.kernels.backend import has_loops
from dgl_fair.kernels.standardize import standardize
from dgl_fair.objectives.sinkhorn import sinkhorn_gap
from dgl_fair.options import Options
from dgl_fair.training.run import Fit


def milliseconds(work, calls):
    """The median of ten rounds. The card is waited for after a round, and not after each call."""
    return 1e3 * median_seconds(lambda: [work() for _ in range(calls)], 10) / calls


def time_steps(device):
    """Milliseconds a step: the baseline's, and ours with each first hop, eager and replayed."""
    real = device.type == "cuda"
    graph = dgl_fair.generate_graph(POKEC_NODES if real else 5000, features=64)
    calls, given = 20 if real else 1, {"batch_size": 1024, "device": device.type}
    times = {"torch": milliseconds(TorchBaseline(graph, Options.resolve(**given), device), calls)}
    given |= {"epochs": 10**9, "validation_size": 0.0}  # steps alone, with no checks between them
    for replayed in (False, True) if real and has_loops(device) else (False,):
        for first_hop in ("sampled", "exact"):
            options = Options.resolve(first_hop=first_hop, cuda_graph=replayed, **given)
            step = Fit(graph, options, ProcessGroup()).training.advance
            times[f"ours, {first_hop}{', replayed' * replayed}"] = milliseconds(step, calls)
    return times


def time_sinkhorn(device):
    """Milliseconds for the divergence and its gradient: the faster peer's, and ours."""
    x, y = standardize(torch.randn(1, 1024, 128, device=device).relu())[0].chunk(2)
    sides = dict([fastest_peer(x, y, 0.2)])
    sides["ours"] = lambda *clouds: sinkhorn_gap(torch.cat(clouds), [0, 512, 1024], [(0, 1)], 0.1)
    return {name: milliseconds(partial(gradient, side, x, y), 2) for name, side in sides.items()}


def show(title, times):
    """Print each time, and how many times as fast as the first it is."""
    print(title)
    for name, time in times.items():
        print(f"  {name:26}{time:8.2f} ms {next(iter(times.values())) / time:6.1f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-tests", action="store_true", help="only time")
    if not parser.parse_args().no_tests:
        # On a card, the compiler's test says nothing that running the kernels does not.
        chosen = ["-k", "not compiles"] if torch.cuda.is_available() else []
        subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu", *chosen], check=True)
    device = choose_device("cuda" if torch.cuda.is_available() else "cpu")
    results = {"machine": stamp(), "kernels": has_loops(device)}
    results |= {"step_ms": time_steps(device), "sinkhorn_ms": time_sinkhorn(device)}
    show(f"A step, on {results['machine']['gpu'] or 'the CPU (a dry run)'}", results["step_ms"])
    show("Sinkhorn at 512 × 512 × 128", results["sinkhorn_ms"])
    write_json("runs/gpu.json", results)
