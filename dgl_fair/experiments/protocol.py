"""The graphs, splits and settings behind the NIFTY paper's tables, as its public code has them."""

import random
from functools import cache
from pathlib import Path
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
    "check_every": 10,  # what is checked is a running average of the weights, which moves slowly
    "learning_rate": 1e-3,
    "weight_decay": 1e-5,
    "sensitive_input": True,
    "standardize": False,
    # Uncalibrated, a network with batch norm is so sure of itself that its first epochs win.
    "calibrate": True,
    "inputs": "plain",
    "validation_size": 0.2,
}
NIFTY: dict[str, Any] = {
    "method": "nifty",
    "lipschitz": "all",
    "learning_rate": 2e-3,  # the authors take two optimiser steps an epoch, and we take one
    # All their task loss is on views perturbed at 0.1, and a quarter of ours is on a noisy one.
    "feature_noise": 0.4,
}
BACKBONES: dict[str, dict[str, Any]] = {
    "GCN": {"backbone": "gcn", "layers": 1},
    "GIN": {"backbone": "gin_bn", "layers": 1},
    "GraphSAGE": {"backbone": "sage_bn", "layers": 2, "dropout": 0.5},
    "Infomax": {"backbone": "gcn_prelu", "layers": 1},
    "JK": {"backbone": "jk", "layers": 2},
}


def paper_files(name: str) -> list[Path]:
    """What `paper_split` reads. Credit's edges are rebuilt where they are not among them."""
    return dataset_files(_SOURCES.get(name, name))


@cache
def paper_split(name: str) -> tuple[Graph, Graph]:
    """The transductive training and test graphs. Bail keeps its leaking `TIME`, as in the paper."""
    source = _SOURCES.get(name, name)
    reading: Any = SOURCES[source].reading | ({"drop": ()} if name == "bail" else {})
    label, sensitive = reading["label"], reading["sensitive"]
    table = pl.read_csv(paper_files(name)[0], infer_schema_length=None)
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
