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
from ..kernels.pages import allocate
from ..objectives.sinkhorn import sinkhorn_gap
from ..options import Options
from ..training.run import Fit
from .machine import floor
from .timing import Stages, memory_gauge, now


class _Ours:
    def __init__(self, graph: Graph, options: Options) -> None:
        endless = replace(options, epochs=10**9, validation_size=0.0)
        self.training = Fit(graph, endless, ProcessGroup()).training
        self.stepper, self.step = self.training.stepper, self.training.advance

    def closing(self) -> dict[str, Any]:
        return {"floor": floor(self.stepper), "seeds": len(self.stepper.draw.seeds[0].nodes)}


class _Theirs:
    def __init__(self, graph: Graph, options: Options) -> None:
        from .baseline import Baseline

        self.stepper = self.step = Baseline(graph, options)

    def closing(self) -> dict[str, Any]:
        """How close each side's Sinkhorn gradient is to POT's, on the baseline's activations."""
        from .transport import gradient_errors

        baseline = self.stepper
        if baseline.transport is None or baseline.clouds is None:
            return {"seeds": baseline.size}
        (name, theirs), epsilon = baseline.transport, baseline.options.epsilon
        x, y = (cloud[:512] for cloud in baseline.clouds)
        gap = partial(
            sinkhorn_gap, bounds=[0, len(x), len(x) + len(y)], pairs=[(0, 1)], epsilon=epsilon
        )
        both = {"ours": lambda *clouds: gap(torch.cat(clouds)), "baseline": theirs}
        errors = gradient_errors(both, x, y, 2 * epsilon)
        return {"seeds": baseline.size, "transport": name, "gradient_errors": errors}


def _in_memory(graph: Graph) -> Graph:
    arrays = {name: part for name, part in vars(graph).items() if isinstance(part, np.memmap)}
    copies: Any = {name: allocate(part.shape, part.dtype) for name, part in arrays.items()}
    for name, copy in copies.items():
        copy[:] = arrays[name]
    return replace(graph, **copies, verify_store=None)


def serve(side: str, store: str, options: str, threads: str) -> None:
    """Take the steps that standard input asks for, and answer each line with one of JSON."""
    answer = partial(print, file=sys.stdout, flush=True)
    torch.set_num_threads(int(threads))
    with redirect_stdout(sys.stderr):
        kind = _Ours if side == "ours" else _Theirs
        given = Options(**json.loads(options))
        kind(generate_graph(300), given).step()  # loads the code, which the gauge then leaves out
        runner: Any = kind(_in_memory(open_graph(store)), given)
        peak = memory_gauge()
        while steps := int(input()):
            runner.step()  # untimed: the other side's threads spin for a while after its turn
            start = now()
            for _ in range(steps):
                runner.step()
            answer((now() - start) / steps)
        memory, stages = peak(), Stages()
        if not runner.stepper.options.cuda_graph:
            runner.stepper.stage = stages
            for _ in range(5):
                runner.step()
        stage_ms = {name: 1e3 * seconds / 5 for name, seconds in stages.seconds.items()}
        answer(json.dumps({"stage_ms": stage_ms, "peak_bytes": memory} | runner.closing()))


if __name__ == "__main__":
    serve(*sys.argv[1:])
