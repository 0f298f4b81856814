"""Our training step and the baseline's, taking turns so that both meet the same machine."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from operator import itemgetter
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

_WARM_UP, _ROUNDS = 10, 9


def race(
    graph: Graph, options: Options, *, steps: int, baseline: bool = True, threads: int | None = None
) -> dict[str, Any]:
    """Each side's median round of nine, with that round's stages, and its memory."""
    if baseline:
        check_comparable(options)
    Problem.prepare(graph, options, ProcessGroup())  # so that bad input is refused here, by name
    sides: dict[str, Any] = {}
    machine = stamp() | {"threads": threads or torch.get_num_threads()}
    place = "store" if graph.mapped else "memory"
    with TemporaryDirectory() as store, ExitStack() as stack:
        write_store(graph, Path(store))
        for side in ["ours", "baseline"][: 1 + baseline]:
            sides[side] = stack.enter_context(
                _start(side, store, place, options, machine["threads"])
            )
            _ask(sides[side], _WARM_UP)
        each = -(-steps // _ROUNDS)
        rounds = [
            {side: _ask(runner, each) for side, runner in sides.items()} for _ in range(_ROUNDS)
        ]
        result = {side: _ask(runner, 0) for side, runner in sides.items()}
    for side, found in result.items():
        found |= sorted((times[side] for times in rounds), key=itemgetter("step_ms"))[_ROUNDS // 2]
        found["nodes_per_second"] = 1e3 * found["seeds"] / found["step_ms"]
    if baseline:
        result["speedup"] = (
            result["ours"]["nodes_per_second"] / result["baseline"]["nodes_per_second"]
        )
    size = {"nodes": graph.num_nodes, "edges": graph.num_edges, "features": graph.features.shape[1]}
    return result | {"graph": size, "options": options.to_dict(), "machine": machine}


def grid(options: Options, batch_sizes: Sequence[int], fanouts: Sequence[str]) -> list[Options]:
    """The options with each pair of a batch size and a fanout. An empty list changes nothing."""
    pairs = product(fanouts or [options.fanout], batch_sizes or [options.batch_size])
    return [replace(options, fanout=fanout, batch_size=size) for fanout, size in pairs]


def _start(
    side: str, store: str, place: str, options: Options, threads: int
) -> "subprocess.Popen[str]":
    arguments = side, store, place, json.dumps(options.to_dict()), str(threads)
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
