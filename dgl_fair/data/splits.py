"""Seeded splits, stratified by label and group."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .graph import TEST, TRAIN, VALIDATION, Graph


def stratified(
    graph: Graph, rows: NDArray[Any], share: float, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Which of `rows` to take so as to get `share` of every label and group, to within a node."""
    strata = (graph.labels[rows] + 1) * (len(graph.schema.groups) + 1) + graph.groups[rows] + 1
    shuffled = random.permutation(len(rows))
    order = shuffled[np.argsort(strata[shuffled].astype(np.int16), kind="stable")]
    taken = np.empty(len(rows), np.bool_)
    taken[order] = np.diff(np.floor(np.arange(len(rows) + 1) * share + 0.5)) > 0
    return taken


def test_mask(graph: Graph, test_size: float, seed: int) -> NDArray[np.bool_]:
    if graph.roles is not None:
        return graph.roles == TEST
    if not 0 < test_size < 1:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size}.")
    if seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    return stratified(graph, np.arange(graph.num_nodes), test_size, np.random.default_rng(seed))


def divide(graph: Graph, test: NDArray[np.bool_], kind: str) -> tuple[Graph, Graph]:
    if test.all() or not test.any():
        side = "training" if test.all() else "test"
        raise InputError(f"The split leaves no {side} node among the graph's {len(test):,}.")
    train_rows, test_rows = np.flatnonzero(~test), np.flatnonzero(test)
    if kind == "inductive":
        return graph.subgraph(train_rows), graph.subgraph(test_rows)
    if kind == "attached":
        return graph.subgraph(train_rows), replace(graph, targets=test_rows)
    if kind == "transductive":
        hidden = np.where(test, np.int32(-1), graph.labels)
        return replace(graph, labels=hidden, targets=train_rows), replace(graph, targets=test_rows)
    raise InputError(f"The split must be inductive, attached or transductive, not {kind!r}.")


def hold_out(graph: Graph, share: float, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The labelled rows to train on, and those whose labels are hidden for validation."""
    rows = graph.target_rows
    rows = rows[graph.labels[rows] >= 0]
    if graph.roles is not None:
        given = rows[graph.roles[rows] == VALIDATION]
        rows = rows[graph.roles[rows] == TRAIN]
        if len(given):
            return rows, given
    held = stratified(graph, rows, share, np.random.default_rng([seed, 1]))
    return rows[~held], rows[held]
