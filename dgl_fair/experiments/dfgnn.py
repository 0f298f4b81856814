"""Figures 1 to 3 of Deep Fair GNN: AUROC, DDP and ACC_s by epoch, for each variant and λ."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from ..datasets.generator import generate_graph
from ..datasets.named import SOURCES, load_dataset, local_file
from ..errors import InputError
from ..estimator import FairNodeClassifier
from ..files import PathLike, write_table
from ..graph.graph import Graph
from ..reading.read_graph import read_graph
from .plots import plot_curves
from .runs import Row, averaged, figures, remembered, tracked

DATASETS = ("pokec", "credit", "unc28", "generated")
#: Each panel's penalty, its layers, and whether the model sees the sensitive attribute. The left of
#: Figure 3 is the ACC_s of "2 left".
PANELS = {
    "1 left": ("mean", "last", True),
    "1 right": ("mean", "all", True),
    "2 left": ("sinkhorn", "last", True),
    "2 right": ("sinkhorn", "all", True),
    "3 right": ("sinkhorn", "last", False),
}
_LAMBDAS = (0.0, 0.5, 0.9)
_UNC28 = ("users.csv", "friends.csv")


def default_datasets() -> list[str]:
    if all(local_file("pokec", file) for file in SOURCES["pokec"].files):
        return ["pokec"]
    return ["credit", *["unc28"] * all(local_file("unc28", file) for file in _UNC28), "generated"]


def reproduce_dfgnn(
    out: PathLike, *, datasets: Sequence[str], seeds: int, epochs: int | None, progress: bool
) -> pl.DataFrame:
    """Write the curves and their plots, and return each curve's last point."""
    rows = []
    for name in datasets:
        graph = named_graph(name)
        work = [
            (seed, panel, weight)
            for seed in range(seeds)
            for panel in PANELS
            for weight in _LAMBDAS
        ]
        for seed, panel, weight in tracked(work, name, progress):
            penalty, layers, sees = PANELS[panel]
            options = {
                "method": "dfgnn",
                "sensitive_input": sees,
                "penalty_weight": weight,
                "seed": seed,
            }
            options |= {"epochs": epochs or 10, "validation_size": 0.0}
            options |= {"inputs": "plain", "batch_size": 1024}
            options |= {"penalty": penalty, "penalty_layers": layers} if weight else {}
            setting = {"dataset": name, "panel": panel, "lambda": weight, "seed": seed}
            rows += [
                setting | row
                for row in remembered(out, [name, options], partial(_curve, graph, options))
            ]
    curves = averaged(pl.DataFrame(rows), ["dataset", "panel", "lambda", "epoch"])
    write_table(Path(out, "curves.csv"), curves)
    for name in datasets:
        plot_curves(curves.filter(dataset=name), Path(out, f"{name}.png"))
    return curves.filter(pl.col("epoch") == pl.col("epoch").max())


def named_graph(name: str) -> Graph:
    if name != "unc28":
        return generate_graph(20_000) if name == "generated" else load_dataset(name)
    nodes, edges = (local_file(name, file) for file in _UNC28)
    if not (nodes and edges):
        raise InputError(
            f"unc28 has no download. Put {' and '.join(_UNC28)} in $DGL_FAIR_DATA/unc28."
        )
    return read_graph(nodes, edges, id="user", label="student", sensitive="gender")


def _curve(graph: Graph, options: Row) -> list[Row]:
    """The test graph is only watched: no choice depends on it."""
    (train, test), rows = graph.split(seed=options["seed"]), []
    model = FairNodeClassifier(**options)

    def watch(row: Row) -> None:
        found = figures(model.evaluate(test, thorough=False))
        renamed = {"ddp": found["parity_gap"], "acc_s": found["leakage_accuracy"]}
        rows.append(
            {"epoch": row["epoch"], **renamed} | {k: found[k] for k in ("auroc", "one_class")}
        )

    model.fit(train, callback=watch)
    return rows
