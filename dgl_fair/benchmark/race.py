"""Our training step and the baseline's, taking turns so that both meet the same machine."""

import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from ..distributed.ranks import ProcessGroup
from ..errors import InputError
from ..graph.graph import Graph
from ..graph.store import write_store
from ..options import Options
from ..training.problem import Problem
from .baseline import ENVIRONMENT, check_comparable
from .machine import stamp

_WARM_UP, _ROUNDS = 10, 10


def race(graph: Graph, options: Options, *, steps: int, baseline: bool = True) -> dict[str, Any]:
    """Each side's median step over ten rounds, its stages and its memory."""
    if baseline:
        check_comparable(options)
    Problem.prepare(graph, options, ProcessGroup())  # so that bad input is refused here, by name
    sides: dict[str, Any] = {}
    with TemporaryDirectory() as store, ExitStack() as stack:
        write_store(graph, Path(store))
        for side in ["ours", "baseline"][: 1 + baseline]:
            sides[side] = stack.enter_context(_start(side, store, options))
            _ask(sides[side], _WARM_UP)
        each = -(-steps // _ROUNDS)
        rounds = [
            {side: _ask(runner, each) for side, runner in sides.items()} for _ in range(_ROUNDS)
        ]
        result = {side: _ask(runner, 0) for side, runner in sides.items()}
    for side, found in result.items():
        seconds = statistics.median(times[side] for times in rounds)
        found |= {"step_ms": 1e3 * seconds, "nodes_per_second": found["seeds"] / seconds}
    if baseline:
        result["speedup"] = (
            result["ours"]["nodes_per_second"] / result["baseline"]["nodes_per_second"]
        )
    size = {"nodes": graph.num_nodes, "edges": graph.num_edges, "features": graph.features.shape[1]}
    return result | {"graph": size, "options": options.to_dict(), "machine": stamp()}


def _start(side: str, store: str, options: Options) -> "subprocess.Popen[str]":
    arguments = side, store, json.dumps(options.to_dict()), str(torch.get_num_threads())
    return subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.runner", *arguments],
        env=os.environ | (ENVIRONMENT if side == "baseline" else {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _ask(runner: Any, steps: int) -> Any:
    print(steps, file=runner.stdin, flush=True)
    if not (line := runner.stdout.readline()):
        raise InputError("One side of the benchmark stopped. Try a smaller graph or batch.")
    return json.loads(line)
