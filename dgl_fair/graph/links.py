"""Each edge table on its own: its weights, its times, and the things that it links people to."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from ..errors import check_rows
from ..sampling.block import relative_weights
from .csc import CSC, subgraph, to_csc
from .schema import EdgeTable

if TYPE_CHECKING:
    import polars as pl

Array = NDArray[Any]


class Rows(NamedTuple):
    """An edge table's rows, in which a pair may repeat."""

    sources: NDArray[np.int32]  #: people or, in a table of things, the things
    targets: NDArray[np.int32]
    weights: NDArray[np.float64] | None = None
    times: NDArray[np.float64] | None = None  #: minus infinity where a row has none

    def take(self, wanted: NDArray[np.bool_]) -> Rows:
        """The rows that are `wanted`."""
        return Rows._make(None if column is None else column[wanted] for column in self)


@dataclass(frozen=True, eq=False)
class Links:
    """One edge table, as each person's distinct links in CSC form.

    Attributes:
        indptr: Person v is linked to `indices[indptr[v] : indptr[v + 1]]`.
        indices: People, or places in `things`.
        weights: Each link's total weight, in the table's own unit. In float64, a change of unit
            leaves the float32 weights that the network sees as they were.
        things: In a table that links people to things, the things' ids as sorted text.
        dated: In a table with times, its rows, from which the links of an earlier day are made.
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    weights: NDArray[np.floating[Any]] | None = None
    things: pl.Series | None = None
    dated: Rows | None = None

    @classmethod
    def of(
        cls, rows: Rows, num_nodes: int, *, directed: bool, things: pl.Series | None = None
    ) -> Links:
        """Add up the weights of repeated pairs. A self-loop or a weight of zero is no link."""
        if things is None:
            rows = rows.take(real) if not (real := rows.sources != rows.targets).all() else rows
        if rows.weights is not None and not rows.weights.all():
            rows = rows.take(rows.weights > 0)
        if things is not None:
            places, things = _used(rows.sources, things)
            rows = rows._replace(sources=places)
        dated = None if rows.times is None else rows
        if things is None and rows.weights is None:
            return cls(*to_csc([rows[:2]], num_nodes, directed=directed), dated=dated)
        weights = np.ones(len(rows.sources), np.bool_) if rows.weights is None else rows.weights
        shape = num_nodes, num_nodes if things is None else len(things)
        matrix = sparse.csr_array((weights, (rows.targets, rows.sources)), shape)
        if things is None and not directed:
            matrix = matrix + matrix.T
        totals = None if rows.weights is None else matrix.data
        return cls(*_arrays(matrix), totals, things, dated)

    @property
    def num_nodes(self) -> int:
        """The number of people, linked or not."""
        return len(self.indptr) - 1

    @property
    def num_sources(self) -> int:
        """How many people or things `indices` may refer to."""
        return self.num_nodes if self.things is None else len(self.things)

    def matrix(self) -> sparse.csr_array:
        """`(people, sources)`: each link's weight, or True in a table without weights."""
        weights = np.ones(len(self.indices), np.bool_) if self.weights is None else self.weights
        return _matrix(self.indptr, self.indices, weights, self.num_sources)

    @cached_property
    def _rows(self) -> sparse.csr_array:
        return self.matrix()

    def memberships(self, people: Array) -> sparse.csr_array:
        """These people's rows of `matrix`."""
        return self._rows[people]

    @cached_property
    def members(self) -> sparse.csr_array:
        """`(things, people)`: who shares each thing."""
        return replace(self, weights=None).matrix().T.tocsr()

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """How many people share each thing."""
        return np.bincount(self.indices, minlength=self.num_sources)

    def verify(self) -> None:
        """Check every index."""
        check_rows(self.indices, self.num_sources)

    def among(self, nodes: NDArray[np.int64], *, directed: bool) -> Links:
        """The links of these ascending people, renumbered from zero, and only their things."""
        if self.dated is not None:
            place = np.full(self.num_nodes, -1, np.int32)
            place[nodes] = np.arange(len(nodes))
            sources = place[self.dated.sources] if self.things is None else self.dated.sources
            rows = self.dated._replace(sources=sources, targets=place[self.dated.targets])
            rows = rows.take((rows.sources >= 0) & (rows.targets >= 0))
            return Links.of(rows, len(nodes), directed=directed, things=self.things)
        if self.things is None and self.weights is None:
            return Links(*subgraph(self.indptr, self.indices, nodes, spill=False))
        matrix = self.matrix()[nodes]
        if self.things is None:
            matrix = matrix[:, nodes]
            return Links(*_arrays(matrix), matrix.data)
        weights = None if self.weights is None else matrix.data
        places, things = _used(matrix.indices, self.things)
        return Links(matrix.indptr.astype(np.int64), places, weights, things)

    def until(self, time: float, *, directed: bool) -> Links:
        """The links as they were at that time. Those of a table without times are all kept."""
        if self.dated is None or self.dated.times is None:
            return self
        rows = self.dated.take(self.dated.times <= time)
        return Links.of(rows, self.num_nodes, directed=directed, things=self.things)

    def people_by(self, time: float) -> Iterator[NDArray[np.int32]]:
        """The people at each end of the rows that have a time up to this one."""
        if self.dated is not None and self.dated.times is not None:
            early = (self.dated.times <= time) & np.isfinite(self.dated.times)
            yield self.dated.targets[early]
            if self.things is None:
                yield self.dated.sources[early]


def merged(links: Sequence[Links], tables: Sequence[EdgeTable]) -> Links:
    """The tables that link people to people, as one.

    Tables with the same weight column share a unit, and their weights add up. Units cannot be
    compared, so at each person they count by their numbers of links.
    """
    of_people = [pair for pair in zip(links, tables, strict=True) if pair[0].things is None]
    if not of_people:
        return Links(np.zeros(len(links[0].indptr), np.int64), np.empty(0, np.int32))
    if len(of_people) == 1:
        return of_people[0][0]
    by_unit: dict[str | None, list[sparse.csr_array]] = {}
    for own, table in of_people:
        by_unit.setdefault(table["weight"], []).append(own.matrix())
    sums = [reduce(operator.add, matrices) for matrices in by_unit.values()]
    if len(sums) > 1:
        for matrix in sums:
            matrix.data = _relative(matrix.indptr, matrix.data)
    whole = reduce(operator.add, sums)
    return Links(*_arrays(whole), None if set(by_unit) == {None} else whole.data)


def edge_fields(links: Sequence[Links], tables: Sequence[EdgeTable]) -> dict[str, Any]:
    """The fields of a `Graph` that has these links, one for each of its schema's `tables`."""
    whole = merged(links, tables)
    fields = {"indptr": whole.indptr, "indices": whole.indices, "links": tuple(links)}
    if whole.weights is None:
        return fields
    return fields | {"weights": _relative(whole.indptr, whole.weights).astype(np.float32)}


def with_things(people: Links, links: Sequence[Links]) -> Links:
    """The people's links and, both ways, those to their things, which are numbered after them."""
    shared = [own.matrix().astype(float) for own in links if own.things is not None]
    if not shared:
        return people
    things = sparse.hstack(shared, format="csr")
    whole = sparse.block_array([[people.matrix(), things], [things.T, None]], format="csr")
    weighted = any(own.weights is not None for own in links)
    return Links(*_arrays(whole), whole.data if weighted else None)


def _relative(indptr: Array, weights: Array) -> NDArray[np.float64]:
    offsets = torch.from_numpy(indptr).long()
    return relative_weights(offsets, torch.from_numpy(weights).double()).numpy()


def _used(places: Array, things: pl.Series) -> tuple[NDArray[np.int32], pl.Series]:
    """The places renumbered among only the things that they name, and those things."""
    used = np.bincount(places, minlength=len(things)) > 0
    return (used.cumsum(dtype=np.int32) - 1)[places], things.filter(used)


def _matrix(indptr: Array, indices: Array, weights: Array, width: int) -> sparse.csr_array:
    """SciPy would copy the indices to int64 if the offsets were."""
    offsets = indptr.astype(np.int32) if len(indices) < 2**31 else indptr
    return sparse.csr_array((weights, indices, offsets), (len(indptr) - 1, width))


def _arrays(matrix: sparse.csr_array) -> CSC:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
