"""A training graph as DGL partitions."""

import contextlib
import io
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from ..encoding.encoding import Encoding
from ..encoding.profile import profile
from ..errors import InputError
from ..graph.graph import Graph
from ..graph.schema import TRAIN
from ..records import write_record

FORMAT_VERSION = 1
GRAPH_NAME, ABOUT = "graph", "training.json"
#: The role of a node that is only the surroundings of the nodes to train on.
NOT_A_TARGET = -2


def write_partitions(graph: Graph, parts: int, folder: Path) -> None:
    """Partition a training graph with DGL, its features encoded by its own statistics."""
    import dgl

    if not 1 <= parts <= graph.num_nodes // 10:
        raise InputError(f"--partitions must lie between 1 and a tenth of the nodes, not {parts}.")
    encoding, g = Encoding.fit(graph), graph.to_dgl().formats(["coo", "csr", "csc"])
    roles = np.full(graph.num_nodes, NOT_A_TARGET)
    roles[graph.target_rows] = TRAIN if graph.roles is None else graph.roles[graph.target_rows]
    g.ndata["x"] = torch.from_numpy(encoding.values(graph))
    g.ndata["degree"], g.ndata["role"] = g.in_degrees(), torch.from_numpy(roles)
    with contextlib.redirect_stdout(io.StringIO()):
        dgl.distributed.partition_graph(g, GRAPH_NAME, parts, str(folder))
    about = {"schema": asdict(graph.schema), "encoding": asdict(encoding)}
    write_record(folder / ABOUT, FORMAT_VERSION, about | {"profile": profile(graph, encoding)})
