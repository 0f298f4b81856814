"""The training and the test side of a graph, as the flags of a command ask for them."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..distributed.ranks import ProcessGroup
from ..errors import InputError
from ..graph.graph import Graph, open_graph
from ..graph.schema import TRAIN, VALIDATION
from ..graph.splits import VALIDATION_SIZE, hold_out, test_mask
from ..graph.store import write_store
from ..options import Options
from .flags import Flags, given


class Split(NamedTuple):
    """The arguments of `Graph.split`."""

    test_size: float
    seed: int
    kind: str
    after: str | None

    @classmethod
    def of(cls, flags: Flags, seed: int) -> "Split":
        """The split that a command's flags ask for."""
        if flags["test_after"] and (others := given(flags, ["test_size", "split"])):
            flag = next(iter(others)).replace("_", "-")
            raise InputError(f"--test-after decides the split. Leave out --{flag}.")
        return cls(flags["test_size"], seed, flags["split"], flags["test_after"])


class Sides(NamedTuple):
    train: Graph
    test: Graph | None = None
    tested: NDArray[np.bool_] | None = None  #: the node table's test rows, if it has any

    @classmethod
    def of(cls, graph: Graph, split: Split) -> "Sides":
        """Split the graph, unless neither `split` nor its split column asks for test nodes."""
        if split.after is not None:
            train, test = graph.split(after=split.after)
            return cls(train, test, np.isin(np.arange(graph.num_nodes), test.target_rows))
        if graph.roles is None and split.test_size == 0:
            return cls(graph)
        tested = test_mask(graph, split.test_size, split.seed)
        if graph.roles is not None and not tested.any():
            return cls(graph)
        return cls(*graph.divide(tested, split.kind), tested)

    def auditable(self, options: Options) -> "Sides":
        """Without test nodes, hold some out for the audit: cross-fitting would fit them all."""
        if self.test is not None or options.validation_size is not None:
            return self
        graph = self.train
        _, validation = hold_out(graph, VALIDATION_SIZE, options.seed)
        roles = (
            np.full(graph.num_nodes, TRAIN, np.int32) if graph.roles is None else graph.roles.copy()
        )
        roles[validation] = VALIDATION
        return Sides(replace(graph, roles=roles))

    @classmethod
    def shared(
        cls, graph: Graph, split: Split, options: Options, processes: ProcessGroup
    ) -> "Sides":
        """`auditable` sides. Each machine splits once, and its ranks map the one training graph."""
        if split.test_size == 0 or split.kind == "transductive":
            return cls.of(graph, split).auditable(options)  # which copies nothing
        made: list[Sides] = []

        def write(folder: Path) -> None:
            made.append(cls.of(graph, split).auditable(options))
            write_store(made[0].train, folder)

        def read(folder: Path) -> Graph:
            (train := open_graph(folder)).verify()
            return train

        train = processes.write_once(write, read)
        return made[0]._replace(train=train) if made else cls(train)
