"""Methods × budgets or λ × seeds on one graph, and the frontier of accuracy against fairness."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ..errors import InputError
from ..files import PathLike, write_table
from ..graph.graph import Graph
from ..options import Options
from .plots import plot_frontier
from .runs import Row, averaged, measure, tracked

_SETTING = ["method", "max_gap", "penalty_weight"]


@dataclass(frozen=True, repr=False)
class Sweep:
    runs: pl.DataFrame  #: a row for each setting and seed
    #: A row for each setting. `frontier` marks those that no other beats in both AUROC and `gap`.
    summary: pl.DataFrame
    gap: str  #: the column of the criterion's gap

    def __repr__(self) -> str:
        return repr(self.summary.select(*_SETTING, "auroc", self.gap, "frontier"))

    def save(self, folder: PathLike) -> None:
        write_table(Path(folder, "runs.csv"), self.runs)
        write_table(Path(folder, "summary.csv"), self.summary)
        plot_frontier(self.summary, self.gap, Path(folder, "frontier.png"))


def sweep(
    graph: Graph,
    *,
    methods: Sequence[str] = ("fair",),
    max_gaps: Sequence[float] = (),
    penalty_weights: Sequence[float] = (),
    seeds: int | Sequence[int] = 3,
    test_size: float = 0.5,
    split: str = "inductive",
    test_after: Any = None,
    progress: bool = False,
    **options: Any,
) -> Sweep:
    """Train every method at every budget and λ, beside `plain` and a plain `mlp`.

    Each seed has its own split. A setting that is chosen by these figures was chosen on that test
    data, so audit it on other nodes. With neither list, the budgets are 0.02, 0.05 and 0.1.

    Args:
        graph: A labelled graph with groups.
        methods: The methods to vary.
        max_gaps: The budgets to try, for each method that has one.
        penalty_weights: The values of λ to try, for each method that has a penalty.
        seeds: How many seeds to run, or which.
        test_size: The fraction of the nodes to test on.
        split: `inductive`, `attached` or `transductive`.
        test_after: Or split at this time, as `Graph.split` does with `after`.
        progress: Whether to show a bar on standard error.
        options: Further options of `FairNodeClassifier`, for every run.

    Returns:
        The `runs`, their `summary` by setting, and a `save` method for both and a plot.
    """
    if not (max_gaps or penalty_weights or "max_gap" in options or "min_ratio" in options):
        max_gaps = (0.02, 0.05, 0.1)
    plain = vars(Options.resolve(**options).without_fairness())
    settings: list[tuple[Row, Row]] = [
        ({"method": "plain"}, plain),
        ({"method": "mlp"}, plain | {"backbone": "mlp"}),
    ]
    if not graph.features.shape[1]:
        settings.pop()  # an MLP would have nothing to read
    for method in (name for name in methods if name not in ("plain", "mlp")):
        preset = Options.resolve(**options | {"method": method})
        gaps = [{"max_gap": gap} for gap in max_gaps if preset.has_budget]
        weights = [{"penalty_weight": w} for w in penalty_weights if preset.penalty != "none"]
        for varied in (a | b for a in gaps or [{}] for b in weights or [{}]):
            settings.append(({"method": method} | varied, options | {"method": method} | varied))
    (criterion,) = {Options.resolve(**given).criterion for _, given in settings}  # checks them all
    numbers = list(range(seeds) if isinstance(seeds, int) else seeds)
    if not numbers:
        raise InputError("A sweep needs at least one seed.")
    rows: list[Row] = []
    for seed, (name, given) in tracked(
        [(s, x) for s in numbers for x in settings], "Sweep", progress
    ):
        if name is settings[0][0]:
            train, test = graph.split(test_size, seed=seed, kind=split, after=test_after)
        found = measure(train, test, given | {"seed": seed})
        rows.append(dict.fromkeys(_SETTING) | name | {"seed": seed} | found)
    runs, gap = pl.DataFrame(rows, infer_schema_length=None), f"{criterion}_gap"
    return Sweep(runs, _with_frontier(averaged(runs, _SETTING), gap), gap)


def _with_frontier(summary: pl.DataFrame, gap: str) -> pl.DataFrame:
    ranked = summary.with_row_index().sort(gap, "auroc", descending=[False, True], nulls_last=True)
    useful = pl.when(~pl.col("one_class")).then(pl.col("auroc")).fill_null(-1)
    frontier = (useful >= 0) & (useful == useful.cum_max())
    return ranked.with_columns(frontier=frontier).sort("index").drop("index")
