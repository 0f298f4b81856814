"""The graphs, splits and settings behind the NIFTY paper's tables, as its public code has them."""

import random
from functools import cache
from typing import Any

import polars as pl

from ..datasets.named import SOURCES, dataset_files, read_dataset
from ..graph.graph import Graph

_LABEL_BUDGETS = {"german": 100, "bail": 100, "credit": 6000}
_SOURCES = {"credit": "credit_dense"}
DATASETS = tuple(_LABEL_BUDGETS)

#: Whole-graph steps: one batch holds every training label, with all its neighbours.
TRAINING: dict[str, Any] = {
    "hidden": 16,
    "fanout": "all",
    "batch_size": 8192,
    "epochs": 1000,
    "learning_rate": 1e-3,
    "weight_decay": 1e-5,
    "sensitive_input": True,
    "standardize": False,
    "calibrate": False,
    "inputs": "plain",
    "validation_size": 0.2,
}
BACKBONES: dict[str, dict[str, Any]] = {
    "GCN": {"backbone": "gcn", "layers": 1},
    "GIN": {"backbone": "gin", "layers": 1},
    "GraphSAGE": {"backbone": "sage", "layers": 2},
    "Infomax": {"backbone": "infomax", "layers": 1},
    "JK": {"backbone": "jk", "layers": 2},
}


def details(dataset: str, options: dict[str, Any]) -> dict[str, Any]:
    """Stand-ins for two details of the authors' code, without which German's raw columns swamp a
    run: the batch norm of their GIN and GraphSAGE, and NIFTY's second optimiser step an epoch.
    """
    if dataset != "german":
        return {}
    if options.get("backbone") in ("gin", "sage"):
        return {"standardize": True}
    return {"learning_rate": 2e-3} if options["method"] == "nifty" else {}


@cache
def paper_split(name: str) -> tuple[Graph, Graph]:
    """The transductive training and test graphs. Bail keeps its leaking `TIME`, as in the paper."""
    source = _SOURCES.get(name, name)
    reading: Any = SOURCES[source].reading | ({"drop": ()} if name == "bail" else {})
    label, sensitive = reading["label"], reading["sensitive"]
    table = pl.read_csv(dataset_files(source)[0], infer_schema_length=None)
    if name == "german":
        table = table.with_columns(pl.col(sensitive) == "Female")
    else:
        columns = pl.exclude(label, sensitive)
        table = table.with_columns(
            (columns - columns.min()) * 2 / (columns.max() - columns.min()) - 1
        )
    table = table.with_columns(split=_roles((table[label] == 1).to_list(), _LABEL_BUDGETS[name]))
    return read_dataset(source, table, **reading, split_column="split").split(kind="transductive")


def _roles(labels: list[bool], budget: int) -> pl.Series:
    shuffler, roles = random.Random(20), list[str | None]([None] * len(labels))
    for value in (False, True):
        rows = [row for row, label in enumerate(labels) if label == value]
        shuffler.shuffle(rows)
        half, three_quarters = len(rows) // 2, int(0.75 * len(rows))
        for role, part in (
            ("train", rows[: min(half, budget // 2)]),
            ("validation", rows[half:three_quarters]),
            ("test", rows[three_quarters:]),
        ):
            for row in part:
                roles[row] = role
    return pl.Series(roles)
