"""A training graph as DGL partitions."""

import contextlib
import io
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from .._dgl_setup import import_dgl
from ..encoding.fitting import fit_robust
from ..encoding.profile import profile
from ..errors import InputError
from ..graph.dgl_graphs import to_dgl
from ..graph.graph import Graph
from ..graph.links import Links
from ..graph.schema import TRAIN
from ..graph.splits import assign_folds, hold_out
from ..records import write_record

FORMAT_VERSION = 2
GRAPH_NAME, ABOUT = "graph", "training.json"
#: The key in `ndata` of the sample weights, where the graph has any.
SAMPLE_WEIGHT = "sample_weight"
#: The role of a node that is only the surroundings of the nodes to train on.
NOT_A_TARGET = -2


def write_partitions(graph: Graph, parts: int, folder: Path) -> None:
    """Partition a training graph with DGL, its features encoded by its own statistics."""
    dgl = import_dgl("Partitioning")
    if not 1 <= parts <= graph.num_nodes // 10:
        raise InputError(f"--partitions must lie between 1 and a tenth of the nodes, not {parts}.")
    labelled, _ = hold_out(graph, 0, seed=0)
    fitted = fit_robust(graph, labelled, assign_folds(graph.num_nodes, seed=0), use_degree=True)
    # Shared things stay out: what they give a person is among the inputs already.
    people = Links(graph.indptr, graph.indices, weights=graph.weights)
    ndata = {"x": fitted.training_values(graph), "y": graph.labels, "s": graph.groups}
    encoding, g = fitted.encoding, to_dgl(people, ndata).formats(["coo", "csr", "csc"])
    roles = np.full(graph.num_nodes, NOT_A_TARGET)
    roles[graph.target_rows] = TRAIN if graph.roles is None else graph.roles[graph.target_rows]
    g.ndata["clusters"] = torch.from_numpy(graph.clusters())
    g.ndata["degree"], g.ndata["role"] = g.in_degrees(), torch.from_numpy(roles)
    if graph.sample_weights is not None:
        g.ndata[SAMPLE_WEIGHT] = torch.from_numpy(graph.sample_weights)
    with contextlib.redirect_stdout(io.StringIO()):
        dgl.distributed.partition_graph(g, GRAPH_NAME, parts, str(folder))
    about = {"schema": asdict(graph.schema), "encoding": asdict(encoding)}
    write_record(folder / ABOUT, FORMAT_VERSION, about | {"profile": profile(graph, encoding)})
