"""People, their links, their labels and their groups."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._fork import check_polars_works
from ..errors import InputError, check_rows
from ..files import PathLike, atomic_folder
from .csc import subgraph
from .features import as_table, take
from .links import Links, edge_fields, merged, with_things
from .numbering import numbered_as, only_present
from .scaling import TrainingRows, scaled_features
from .schema import MAX_NODES, Schema
from .splits import test_mask
from .times import as_time, known_by

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph with its node table. Make one with `read_graph`, `open_graph` or `Graph.from_dgl`.

    A graph never changes: its methods return new ones, which share its arrays where they can.

    Attributes:
        features: A Polars frame of typed columns, or a `(nodes, width)` float32 array.
        labels: Each node's place in `schema.classes`, or -1 where its label is unknown.
        groups: Each node's place in `schema.groups`, or -1 where its group is unknown.
        indptr: With `indices`, the edges in CSC form.
        indices: Node v hears from `indices[indptr[v] : indptr[v + 1]]`.
        schema: What the columns mean.
        ids: Each node's id.
        targets: The rows to train on or to score, where the others are only their surroundings.
            `None` means every row.
        roles: Each node's place in train, validation and test, or -1 for none of them, where the
            table has a split column.
        notes: What a user should know about how the tables were read.
        weights: Each edge's weight over the mean of those into the same node, if edges have any.
        links: Each of `schema.tables` on its own, with its weights, times and things. `indptr`,
            `indices` and `weights` follow from these. One plain edge table needs none.
        sample_weights: How much each node counts in training and in an audit, if not all alike.
        times: When each node became known, in seconds since 1970 or as the table's numbers.
        link_fraction: The fraction of its people's links that a random inductive split has left.
    """

    features: pl.DataFrame | NDArray[np.float32]
    labels: NDArray[np.int32]
    groups: NDArray[np.int32]
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    schema: Schema
    ids: pl.Series | NDArray[Any]
    targets: NDArray[np.int64] | None = None
    roles: NDArray[np.int32] | None = None
    notes: tuple[str, ...] = ()
    weights: NDArray[np.float32] | None = None
    links: tuple[Links, ...] = ()
    sample_weights: NDArray[np.float64] | None = None
    times: NDArray[np.float64] | None = None
    link_fraction: float = 1.0
    #: Checks the files that the arrays are mapped from.
    verify_store: Callable[[], None] | None = None
    #: For a side of a split, the training side's rows, on which `to_dgl` fits its encoding.
    training_rows: TrainingRows | None = None

    def __post_init__(self) -> None:
        count, edges = self.num_nodes, len(self.indices)
        if not 0 < count <= MAX_NODES:
            raise InputError(f"A graph needs from 1 to {MAX_NODES:,} nodes, not {count:,}.")
        if any(len(column) != count for column in (self.features, self.labels, self.groups)):
            raise InputError(f"Features, labels and groups must each have {count:,} rows.")
        if self.indptr[0] != 0 or self.indptr[-1] != edges or (np.diff(self.indptr) < 0).any():
            raise InputError("The graph's edge offsets are damaged.")
        if self.weights is not None and len(self.weights) != edges:
            raise InputError(f"The graph needs a weight for each of its {edges:,} edges.")
        if not self.mapped:
            self.verify()

    def verify(self) -> None:
        """Check every index, and a store's checksums. A store is spared this until it is needed."""
        if self.verify_store is not None:
            self.verify_store()
        check_rows(self.indices, self.num_nodes)
        for table in self.links:
            table.verify()
        if self.targets is not None:
            check_rows(self.targets, self.num_nodes)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the arrays themselves, so a store is verified now and needed no longer."""
        self.verify()
        return vars(self) | {"verify_store": None}

    def __repr__(self) -> str:
        scored = "" if self.targets is None else f", {len(self.targets):,} of them targets"
        things = f"{self.num_things:,} things, " * bool(self.schema.via)
        return (
            f"Graph({self.num_nodes:,} nodes{scored}, {self.num_edges:,} edges, {things}"
            f"{self.features.shape[1]} feature columns)"
        )

    @property
    def num_nodes(self) -> int:
        """The number of nodes, targets or not."""
        return len(self.indptr) - 1

    @property
    def num_edges(self) -> int:
        """The number of edges between people. An undirected edge counts once."""
        return len(self.indices) // (1 if self.schema.directed else 2)

    @property
    def num_things(self) -> int:
        """The number of things, such as devices, that people are linked to. They are no nodes."""
        return sum(len(table.things) for table in self.links if table.things is not None)

    def clusters(self) -> NDArray[np.int32]:
        """`(nodes, 2)`: each node's community and hub, which shared things help to make."""
        from .communities import clusters

        whole = with_things(Links(self.indptr, self.indices), self.links)
        return clusters(whole.indptr, whole.indices)[: self.num_nodes]

    @property
    def target_rows(self) -> NDArray[np.int64]:
        """The rows of the nodes to train on or to score."""
        return np.arange(self.num_nodes) if self.targets is None else self.targets

    @property
    def target_weights(self) -> NDArray[np.float64] | None:
        """The sample weights of `target_rows`, if there are any."""
        return None if self.sample_weights is None else self.sample_weights[self.target_rows]

    @property
    def mapped(self) -> bool:
        """Whether its arrays are mapped from files. Subgraphs then go to scratch files too."""
        return isinstance(self.indices, np.memmap)

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of the links, labels, groups, weights and features, whatever their files."""
        digest = hashlib.sha256()
        parts = [self.indptr, self.indices, self.labels, self.groups]
        parts += [part for part in (self.weights, self.sample_weights) if part is not None]
        for table in self.links:
            if table.things is not None or len(self.links) > 1:
                parts += [table.indptr, table.indices]
            if table.things is not None and table.weights is not None:
                parts.append(table.weights)
        for part in parts:
            digest.update(np.ascontiguousarray(part).data)
        if isinstance(self.features, np.ndarray):
            digest.update(np.ascontiguousarray(self.features).data)
            return digest.hexdigest()
        for cells in self.features:
            if cells.dtype.is_temporal():
                digest.update(cells.dt.epoch("s").cast(float).to_numpy().data)
            elif cells.dtype.is_numeric():
                digest.update(cells.cast(float).to_numpy().data)
            else:
                digest.update(cells.cast(str).fill_null("").str.join("\0")[0].encode())
        return digest.hexdigest()

    def split(
        self, test_size: float = 0.5, *, seed: int = 0, kind: str = "inductive", after: Any = None
    ) -> tuple[Graph, Graph]:
        """Split the nodes at random, stratified by label and group, or by time.

        Where the table has a split column, that decides instead of `test_size` and `seed`.

        Args:
            test_size: The fraction of the nodes to test on.
            seed: Fixes the split.
            kind: `inductive` gives two graphs with no node or edge in common. `attached` trains
                alike, but scores the test nodes with all their edges. `transductive` also lets
                training see the test nodes' features and edges, though never their labels.
            after: A date, or a number where the times are numbers. Training then gets the people
                and links known by that moment, and later people are scored with all their links.
                It decides instead of the other arguments.

        Returns:
            The training graph and the test graph.
        """
        if after is None:
            return self.divide(test_mask(self, test_size, seed), kind)
        if kind == "transductive":
            raise InputError("A transductive split would let later people into training.")
        return self._split_at(after)

    def _split_at(self, after: Any) -> tuple[Graph, Graph]:
        if self.schema.time_kind is None:
            raise InputError("A split by time needs times. Name their column with --time.")
        time, directed = as_time(after, self.schema), self.schema.directed
        known = known_by(time, self.times, self.links)
        if known.all() or not known.any():
            who = "Everyone" if known.all() else "Nobody"
            raise InputError(f"{who} is known by {after}. Choose a time that divides the people.")
        # The subgraph makes its edges anew from the links.
        earlier = replace(self, links=tuple(t.until(time, directed=directed) for t in self.links))
        training = earlier.subgraph(np.flatnonzero(known))
        training = replace(training, **only_present(training))  # a group may have come later
        return _scaled_alike(training, replace(self, targets=np.flatnonzero(~known)))

    def divide(self, test: NDArray[np.bool_], kind: str) -> tuple[Graph, Graph]:
        """Split the nodes as given.

        Args:
            test: For each node, whether it is a test node.
            kind: As in `split`.

        Returns:
            The training graph and the test graph.
        """
        if test.all() or not test.any():
            side = "training" if test.all() else "test"
            raise InputError(f"The split leaves no {side} node among the graph's {len(test):,}.")
        return _scaled_alike(*self._sides(test, kind))

    def _own_rows(self) -> TrainingRows:
        return TrainingRows(self.features, self.schema, self.target_rows)

    def _sides(self, test: NDArray[np.bool_], kind: str) -> tuple[Graph, Graph]:
        train_rows, test_rows = np.flatnonzero(~test), np.flatnonzero(test)
        if kind == "inductive":
            return self._thinned(train_rows), self._thinned(test_rows)
        if kind == "attached":
            return self._thinned(train_rows), replace(self, targets=test_rows)
        if kind == "transductive":
            hidden = np.where(test, np.int32(-1), self.labels)
            training = replace(self, labels=hidden, targets=train_rows)
            return training, replace(self, targets=test_rows)
        raise InputError(f"The split must be inductive, attached or transductive, not {kind!r}.")

    def _thinned(self, rows: NDArray[np.int64]) -> Graph:
        """One side, whose people lose their links to the other. Similar rows are linked anew."""
        kept = 1.0
        if self.schema.similarity is None and self.roles is None:  # a column may cut no link
            kept = len(rows) / self.num_nodes
        return replace(self.subgraph(rows), link_fraction=self.link_fraction * kept)

    def subgraph(self, rows: NDArray[np.int64]) -> Graph:
        """The graph of these `rows`, which must ascend, and of the edges among them."""
        if not isinstance(self.features, np.ndarray):
            check_polars_works("Splitting a table")
        self.verify()
        features = take(self.features, rows, spill=self.mapped)
        return replace(
            self,
            features=features,
            labels=self.labels[rows],
            groups=self.groups[rows],
            ids=self.ids[rows],
            targets=None if self.targets is None else np.flatnonzero(np.isin(rows, self.targets)),
            roles=None if self.roles is None else self.roles[rows],
            sample_weights=None if self.sample_weights is None else self.sample_weights[rows],
            times=None if self.times is None else self.times[rows],
            **self._edges_among(rows, features),
        )

    def _edges_among(self, rows: NDArray[np.int64], features: Any) -> dict[str, Any]:
        schema = self.schema
        if self.links:
            links = [table.among(rows, directed=schema.directed) for table in self.links]
            return edge_fields(links, schema.tables)
        if schema.similarity is None:
            indptr, indices = subgraph(self.indptr, self.indices, rows, spill=self.mapped)
        else:
            from .similarity import similarity_graph

            table = as_table(features, schema.features)
            indptr, indices = similarity_graph(table, schema.similarity)
        return {"indptr": indptr, "indices": indices}

    def only(self, ids: Any) -> Graph:
        """The same graph with the nodes that `ids` names as its targets, in the order given."""
        from .ids import find_ids

        return replace(self, targets=find_ids(self.ids, ids))

    def aligned(self, schema: Schema) -> Graph:
        """The same graph, with labels and groups numbered as in a model's schema.

        Groups that the model has not seen come after its own.
        """
        if (self.schema.classes, self.schema.groups) == (schema.classes, schema.groups):
            return self
        return replace(self, **numbered_as(self, schema))

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write a store, which `dgl_fair.open_graph` opens at once however large it is.

        Args:
            folder: Where to write it. The folder must be new or empty.
            overwrite: Whether to replace a store that is there. Other files are never replaced.
        """
        from .store import check_replaceable, write_store

        check_replaceable(folder, overwrite)
        self.verify()
        with atomic_folder(folder) as scratch:
            write_store(self, scratch)

    @classmethod
    def from_dgl(
        cls,
        g: Any,
        *,
        features: str | None = None,
        label: str | None = None,
        sensitive: str | None = None,
        weight: str | None = None,
        sample_weight: str | None = None,
    ) -> Graph:
        """Wrap a homogeneous DGL graph, with its edges as they are. Float32 features are shared.

        Args:
            g: The DGL graph. Any `train_mask`, `val_mask` and `test_mask` in it are the split.
            features: The key in `g.ndata` of the features, which must be finite. Without it, a
                model learns from the structure alone.
            label: The key of the labels: whole numbers, with -1 for unknown.
            sensitive: The key of the groups, in the same form.
            weight: The key in `g.edata` of the edges' weights, which must be 0 or more.
            sample_weight: The key in `g.ndata` of how much each node counts.

        Returns:
            A graph whose ids are DGL's node numbers.
        """
        from .dgl_graphs import from_dgl

        return cls(**from_dgl(g, features, label, sensitive, weight, sample_weight))

    @classmethod
    def from_arrays(
        cls,
        x: Any,
        edges: Any = None,
        *,
        label: Any = None,
        sensitive: Any = None,
        weight: Any = None,
        sample_weight: Any = None,
        directed: bool = False,
        train_mask: Any = None,
        val_mask: Any = None,
        test_mask: Any = None,
    ) -> Graph:
        """Make a graph of NumPy, torch or SciPy arrays. Dense float32 features are shared.

        Args:
            x: `(nodes, width)` finite features, dense or sparse. A column that holds the group, in
                any coding, is taken out.
            edges: `(edges, 2)` pairs of rows of `x`, a `(2, edges)` index, or an adjacency matrix
                whose rows are the sources. Repeats count once, and self-loops not at all.
            label: Each node's class, as a number or text, with -1, NaN or `None` for unknown.
            sensitive: Each node's group in the same form, or the number of a column of `x`. A
                dictionary of these names several attributes.
            weight: Each edge's weight. Those of repeated pairs add up. A matrix's entries are its
                weights, unless they are all alike.
            sample_weight: How much each node counts.
            directed: Whether an edge only lets its second node hear from its first.
            train_mask: The nodes to train on, as booleans or numbers. With the other two it is the
                split that `split` and `fit` follow.
            val_mask: The nodes whose labels only choose and calibrate the model.
            test_mask: The nodes to test on.

        Returns:
            A graph whose ids are the numbers of the rows.
        """
        from .arrays import from_arrays

        fields = from_arrays(
            x,
            edges,
            labels={} if label is None else {"label": label},
            sensitive=sensitive,
            weight=weight,
            sample_weight=sample_weight,
            masks={"train_mask": train_mask, "val_mask": val_mask, "test_mask": test_mask},
            directed=directed,
        )
        return cls(**fields)

    @classmethod
    def from_pyg(
        cls,
        data: Any,
        *,
        features: str = "x",
        label: str | None = "y",
        sensitive: Any = None,
        weight: str | None = "edge_weight",
        sample_weight: str | None = None,
    ) -> Graph:
        """Make a graph of PyTorch Geometric's `Data`, as `from_arrays` does of its parts.

        Its `train_mask`, `val_mask` and `test_mask` are the split. It is undirected if every edge
        of its `edge_index` or `adj_t` has a reverse.

        Args:
            data: A homogeneous graph.
            features: The attribute that holds the features.
            label: The attribute that holds the labels. A graph without `y` is unlabelled.
            sensitive: The attribute that holds the groups, the number of a column of the features,
                or a list of these.
            weight: The attribute that holds the edges' weights, if the graph has it.
            sample_weight: The attribute that says how much each node counts.

        Returns:
            A graph whose ids are PyG's node numbers.
        """
        from .pyg_graphs import from_pyg

        return cls(**from_pyg(data, features, label, sensitive, weight, sample_weight))

    def to_dgl(self, *, like: Graph | None = None) -> Any:
        """Convert to DGL. A table's columns become standardised numbers; an array is shared.

        Both sides of a split are encoded alike, by the training side's categories, means and
        deviations. Any other graph is encoded by its own.

        Args:
            like: A graph to encode as instead, such as the training graph for next month's table.

        Returns:
            A DGL graph with the features `x`, the labels `y` and the groups `s` in its `ndata`,
            with any `sample_weight` there too, and any weights as `edata["w"]`. Things follow the
            people as further nodes, which `ndata["thing"]` marks.
        """
        from .dgl_graphs import to_dgl

        self.verify()
        pattern = like or self
        training = pattern.training_rows or pattern._own_rows()
        values = scaled_features(self.features, self.schema, training)
        graph = self.aligned(pattern.schema)
        people = Links(self.indptr, self.indices)
        people = merged(self.links, self.schema.tables) if self.links else people
        ndata: dict[str, NDArray[Any]] = {"x": values, "y": graph.labels, "s": graph.groups}
        if self.sample_weights is not None:
            ndata["sample_weight"] = self.sample_weights
        return to_dgl(with_things(people, self.links), ndata)


def open_graph(folder: PathLike) -> Graph:
    """Open what `Graph.save` or `dgl-fair prepare` wrote, without reading it.

    A large store's checksums are verified when it is first used as a whole.

    Args:
        folder: The store.

    Returns:
        A graph whose arrays are mapped from the store's files, which it never changes.
    """
    from .store import read_store

    return Graph(**read_store(folder))


def _scaled_alike(training: Graph, tested: Graph) -> tuple[Graph, Graph]:
    rows = training._own_rows() if training.schema.features else None  # an array needs none
    return replace(training, training_rows=rows), replace(tested, training_rows=rows)
