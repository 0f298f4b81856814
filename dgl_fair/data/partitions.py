"""A training graph as DGL partitions, and what a trainer holds while servers hold the rest."""

import contextlib
import io
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..files import PathLike
from ..records import read_record, write_record
from .encoding import Encoding
from .graph import TRAIN, Graph
from .profile import profile
from .schema import Schema

FORMAT_VERSION = 1
_NAME, _ABOUT = "graph", "training.json"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RemoteGraph(Graph):
    """Every node's label, group and degree. The features and edges stay on the servers."""

    served: Any  #: the `DistGraph`
    degrees: Tensor
    encoding: Encoding
    profile: dict[str, Any]


def write_partitions(graph: Graph, parts: int, folder: Path) -> None:
    """Partition a training graph with DGL, its features encoded by its own statistics."""
    import dgl

    if not 1 <= parts <= graph.num_nodes // 10:
        raise InputError(f"--partitions must lie between 1 and a tenth of the nodes, not {parts}.")
    encoding, g = Encoding.fit(graph), graph.to_dgl().formats(["coo", "csr", "csc"])
    roles = np.full(graph.num_nodes, -2)
    roles[graph.target_rows] = TRAIN if graph.roles is None else graph.roles[graph.target_rows]
    g.ndata["x"] = torch.from_numpy(encoding.values(graph))
    g.ndata["degree"], g.ndata["role"] = g.in_degrees(), torch.from_numpy(roles)
    with contextlib.redirect_stdout(io.StringIO()):
        dgl.distributed.partition_graph(g, _NAME, parts, str(folder))
    about = {"schema": asdict(graph.schema), "encoding": asdict(encoding)}
    write_record(folder / _ABOUT, FORMAT_VERSION, about | {"profile": profile(graph, encoding)})


def connect(folder: PathLike, ip_config: PathLike) -> RemoteGraph:
    """Join DGL's servers, as DGL's own variables say. With `DGL_ROLE=server`, be one instead."""
    import dgl

    about = read_record(Path(folder, _ABOUT), FORMAT_VERSION, "set of partitions")
    config = str(Path(folder, f"{_NAME}.json"))
    parts = dgl.distributed.load_partition_book(config, 0)[0].num_partitions()
    hosts = [line.split()[0] for line in Path(ip_config).read_text().splitlines() if line.strip()]
    # Servers on one machine would write over each other's shared memory.
    if not len(hosts) == len(set(hosts)) == parts:
        raise InputError(
            f"{ip_config} needs a line for each of the {parts} partitions, each with the address "
            "of a different machine."
        )
    defaults = {
        "DIST_MODE": "distributed",
        "NUM_SERVER": 1,
        "IP_CONFIG": ip_config,
        "CONF_PATH": config,
    }
    for name, value in defaults.items():
        os.environ.setdefault(f"DGL_{name}", str(value))
    dgl.distributed.initialize(str(ip_config))
    served = dgl.distributed.DistGraph(_NAME, part_config=config)
    count = served.num_nodes()
    labels, groups, roles, degrees = (
        served.ndata[key][torch.arange(count)].int().numpy() for key in ("y", "s", "role", "degree")
    )
    return RemoteGraph(
        np.empty((count, 0), np.float32), labels, groups,
        np.zeros(count + 1, np.int64), np.empty(0, np.int32),
        Schema(**about["schema"]), np.arange(count), np.flatnonzero(roles > -2), roles,
        served=served, degrees=torch.from_numpy(degrees).float(),
        encoding=Encoding(**about["encoding"]), profile=about["profile"],
    )  # fmt: skip
