"""Seeded splits, stratified by label and group."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .schema import TEST, TRAIN, VALIDATION, Schema

#: Into which cross-fitting divides the nodes.
FOLDS = 4
#: The fraction of the labels that is held out where cross-fitting will not do.
VALIDATION_SIZE = 0.2


class People(Protocol):
    """What a split needs of a graph, whether that is held here or by DGL's servers."""

    @property
    def schema(self) -> Schema: ...
    @property
    def labels(self) -> NDArray[np.int32]: ...
    @property
    def groups(self) -> NDArray[np.int32]: ...
    @property
    def roles(self) -> NDArray[np.int32] | None: ...
    @property
    def sample_weights(self) -> NDArray[np.float64] | None: ...
    @property
    def digest(self) -> str: ...
    @property
    def target_rows(self) -> NDArray[np.int64]: ...


def stratified(
    graph: People, rows: NDArray[Any], fraction: float, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Which of `rows` to take to get `fraction` of every label and group, to within a node."""
    strata = (graph.labels[rows] + 1) * (len(graph.schema.groups) + 1) + graph.groups[rows] + 1
    shuffled = random.permutation(len(rows))
    order = shuffled[np.argsort(strata[shuffled].astype(np.int16), kind="stable")]
    taken = np.empty(len(rows), np.bool_)
    taken[order] = np.diff(np.floor(np.arange(len(rows) + 1) * fraction + 0.5)) > 0
    return taken


def test_mask(graph: People, test_size: float, seed: int) -> NDArray[np.bool_]:
    if graph.roles is not None:
        return graph.roles == TEST
    if not 0 < test_size < 1:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size}.")
    if seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    return stratified(graph, np.arange(len(graph.labels)), test_size, np.random.default_rng(seed))


def hold_out(graph: People, fraction: float, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The labelled rows to train on, and those whose labels are hidden for validation.

    A node of weight zero is in neither.
    """
    rows = graph.target_rows
    rows = rows[graph.labels[rows] >= 0]
    if graph.sample_weights is not None:
        rows = rows[graph.sample_weights[rows] > 0]
    if graph.roles is not None:
        given = rows[graph.roles[rows] == VALIDATION]
        rows = rows[graph.roles[rows] == TRAIN]
        if len(given):
            return rows, given
    held = stratified(graph, rows, fraction, np.random.default_rng([seed, 1]))
    return rows[~held], rows[held]


def assign_folds(num_nodes: int, seed: int) -> NDArray[np.int8]:
    """Each node's fold, of `FOLDS` equal ones.

    Folds are drawn node by node. Holding out whole communities would hide from a member what the
    saved model knows of the communities that new people join, and the budget would overshoot.
    """
    return (
        np.random.default_rng([seed, 3]).permutation(np.arange(num_nodes) % FOLDS).astype(np.int8)
    )
