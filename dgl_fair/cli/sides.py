"""The training and the test side of a graph, as the flags of a command ask for them."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..distributed.ranks import ProcessGroup
from ..graph.graph import Graph, open_graph
from ..graph.schema import TRAIN, VALIDATION
from ..graph.splits import VALIDATION_SIZE, hold_out, test_mask
from ..graph.store import write_store
from ..options import Options


class Sides(NamedTuple):
    train: Graph
    test: Graph | None = None
    tested: NDArray[np.bool_] | None = None  #: the node table's test rows, if it has any

    @classmethod
    def of(cls, graph: Graph, test_size: float, seed: int, kind: str) -> "Sides":
        """Split the graph, unless neither `test_size` nor its split column asks for test nodes."""
        if graph.roles is None and test_size == 0:
            return cls(graph)
        tested = test_mask(graph, test_size, seed)
        if graph.roles is not None and not tested.any():
            return cls(graph)
        return cls(*graph.divide(tested, kind), tested)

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
        cls, graph: Graph, test_size: float, seed: int, kind: str, processes: ProcessGroup
    ) -> "Sides":
        """Each machine splits once, and its ranks map the one training graph."""
        if test_size == 0 or kind == "transductive":
            return cls.of(graph, test_size, seed, kind)  # which copies nothing
        made: list[Sides] = []

        def write(folder: Path) -> None:
            made.append(cls.of(graph, test_size, seed, kind))
            write_store(made[0].train, folder)

        def read(folder: Path) -> Graph:
            (train := open_graph(folder)).verify()
            return train

        train = processes.write_once(write, read)
        return made[0]._replace(train=train) if made else cls(train)
