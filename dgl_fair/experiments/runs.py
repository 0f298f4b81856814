"""A folder of finished runs, so that an experiment goes on where it was stopped."""

import hashlib
import json
import multiprocessing
import operator
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import torch
from rich.console import Console
from rich.progress import track

from ..audit.formatting import HEADLINES
from ..audit.report import Report
from ..estimator import FairNodeClassifier
from ..files import PathLike, write_json
from ..graph.graph import Graph

Row = dict[str, Any]


def remembered[T](folder: PathLike, key: Any, run: Callable[[], T]) -> T:
    """What `run` gives, kept under `key`: all that the result depends on besides the code."""
    name = hashlib.sha256(json.dumps([key, code_digest()], sort_keys=True).encode()).hexdigest()[
        :20
    ]
    path = Path(folder, "runs", f"{name}.json")
    if not path.exists():
        write_json(path, run())
    return json.loads(path.read_bytes())


@cache
def code_digest() -> str:
    """A hash of this package's source."""
    package = Path(__file__).parents[1]
    # In a checkout, `kernels` and `sampling` are links.
    walked = os.walk(package, followlinks=True)
    paths = [Path(root, name) for root, _, names in walked for name in names]
    sources = sorted(path for path in paths if path.suffix == ".py")
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def in_parallel[T](runs: Sequence[Callable[[], T]], jobs: int | None) -> Iterator[T]:
    """Results in order. Small models go faster side by side than on several threads each."""
    jobs = min(jobs or torch.get_num_threads(), len(runs))
    if jobs <= 1:
        yield from (run() for run in runs)
        return
    with multiprocessing.get_context("spawn").Pool(jobs, torch.set_num_threads, [1]) as pool:
        yield from pool.imap(operator.call, runs)


def measure(train: Graph, test: Graph, options: Row) -> Row:
    start = time.perf_counter()
    model = FairNodeClassifier(**options).fit(train)
    seconds = time.perf_counter() - start
    return figures(model.evaluate(test, thorough=False)) | {"seconds": seconds}


def figures(report: Report) -> Row:
    return {
        name: report[name] for name in (*HEADLINES, "odds_gap", "leakage_accuracy", "one_class")
    }


def averaged(runs: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Each figure's mean and standard deviation over the seeds. One class in any seed counts."""
    numbers = pl.exclude(*by, "seed", "one_class").cast(pl.Float64)
    return runs.group_by(by, maintain_order=True).agg(
        pl.len().alias("seeds"),
        numbers.mean(),
        numbers.std().name.suffix("_std"),
        pl.col("one_class").any(),
    )


def tracked[T](work: Sequence[T], title: str, shown: bool) -> Iterable[T]:
    return track(work, title, console=Console(stderr=True), refresh_per_second=1) if shown else work
