"""One side of a race, in a process of its own: the baseline needs its own allocator settings.

Each line of standard input is a number of steps to time, and 0 asks for the closing figures.
"""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ..datasets.generator import generate_graph
from ..distributed.ranks import ProcessGroup
from ..graph.graph import Graph, open_graph
from ..options import Options
from ..training.run import Fit
from .machine import floor
from .timing import Stages, memory_gauge, now


class _Ours:
    """The steps of `fit`, without the checks between them."""

    def __init__(self, graph: Graph, options: Options) -> None:
        self.training = Fit(graph, replace(options, epochs=10**9), ProcessGroup()).training
        self.training.check = None
        self.stepper, self.step = self.training.stepper, self.training.advance

    def closing(self) -> dict[str, Any]:
        return {
            "floor": floor(self.stepper),
            "seeds": len(self.stepper.draw.seeds[0].nodes),
            "first_hop": "exact" if getattr(self.stepper.problem.feed, "mixed", 0) else "sampled",
        }


class _Theirs:
    def __init__(self, graph: Graph, options: Options) -> None:
        from .baseline import Baseline

        self.stepper = self.step = Baseline(graph, options)

    def closing(self) -> dict[str, Any]:
        """How close each side's Sinkhorn gradient is to POT's, on the baseline's activations."""
        from .transport import gradient_errors, ours

        baseline = self.stepper
        if baseline.transport is None or baseline.clouds is None:
            return {"seeds": baseline.size}
        (name, theirs), epsilon = baseline.transport, 2 * baseline.options.epsilon
        both: dict[str, Any] = {"ours": partial(ours, epsilon=epsilon), "baseline": theirs}
        errors = gradient_errors(both, *baseline.clouds, epsilon)
        return {"seeds": baseline.size, "transport": name, "gradient_errors": errors}


def _in_memory(graph: Graph) -> Graph:
    """With ordinary arrays, as the graph had before a store brought it to this process."""
    arrays: Any = {name: np.array(v) for name, v in vars(graph).items() if isinstance(v, np.memmap)}
    return replace(graph, **arrays, verify_store=None)


def _time(runner: Any, steps: int) -> dict[str, Any]:
    """The mean of some steps, and of each stage in those same steps."""
    runner.step()  # untimed: the other side's threads spin for a while after its turn
    stages = Stages()
    if not runner.stepper.options.cuda_graph:
        runner.stepper.stage = stages
    start = now()
    for _ in range(steps):
        runner.step()
    step_ms = 1e3 * (now() - start) / steps
    return {"step_ms": step_ms, "stage_ms": {n: 1e3 * s / steps for n, s in stages.seconds.items()}}


def serve(side: str, store: str, place: str, options: str, threads: str) -> None:
    """Take the steps that standard input asks for, and answer each line with one of JSON."""
    answer = partial(print, file=sys.stdout, flush=True)
    torch.set_num_threads(int(threads))
    with redirect_stdout(sys.stderr):
        kind = _Ours if side == "ours" else _Theirs
        given = Options(**json.loads(options))
        kind(generate_graph(300), given).step()  # loads the code, which the gauge then leaves out
        graph = _in_memory(open_graph(store)) if place == "memory" else open_graph(store)
        start = now()
        runner = kind(graph, given)
        preparing = now() - start
        runner.step()  # in which the baseline tries its solvers
        peak = memory_gauge()
        while steps := int(input()):
            answer(json.dumps(_time(runner, steps)))
        answer(json.dumps({"prepare_seconds": preparing, "peak_bytes": peak()} | runner.closing()))


if __name__ == "__main__":
    serve(*sys.argv[1:])
