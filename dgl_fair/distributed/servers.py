"""What a trainer holds of a graph while DGL's servers hold the rest."""

import atexit
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._dgl_setup import import_dgl
from ..encoding.encoding import Encoding
from ..errors import InputError
from ..files import PathLike
from ..graph.schema import Schema
from ..records import Record, read_record
from .deadlines import deadline
from .partitions import ABOUT, FORMAT_VERSION, GRAPH_NAME, NOT_A_TARGET, SAMPLE_WEIGHT

#: Whom a trainer waits for, in errors.
SERVERS = "DGL's servers"


@dataclass(frozen=True, eq=False, repr=False)
class RemoteGraph:
    """A few numbers for every node. The features and the edges stay on the servers."""

    served: Any  #: the `DistGraph`
    schema: Schema
    labels: NDArray[np.int32]
    groups: NDArray[np.int32]
    roles: NDArray[np.int32]
    sample_weights: NDArray[np.float64] | None
    degrees: Tensor
    clusters: NDArray[np.int32]  #: as `graph.communities.clusters` gives them
    encoding: Encoding  #: fitted when the graph was partitioned
    profile: dict[str, Any]

    @property
    def target_rows(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.roles != NOT_A_TARGET)

    @property
    def digest(self) -> str:
        return self.profile["sha256"]


def connect(folder: PathLike, ip_config: PathLike) -> RemoteGraph:
    """Join DGL's servers, as DGL's own variables say. With `DGL_ROLE=server`, be one instead."""
    dgl = import_dgl("Training from servers")
    about = read_record(Path(folder, ABOUT), FORMAT_VERSION, "set of partitions")
    config = str(Path(folder, f"{GRAPH_NAME}.json"))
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
    if os.environ.get("DGL_ROLE") == "server":
        dgl.distributed.initialize(str(ip_config))  # which ends the process when the trainers end
    with deadline(SERVERS, starting=True):
        dgl.distributed.initialize(str(ip_config))
        atexit.register(_disconnect, dgl)
        return _fetch_people(dgl.distributed.DistGraph(GRAPH_NAME, part_config=config), about)


def _disconnect(dgl: Any) -> None:
    """What DGL would do at exit, where it waits for every trainer without a limit."""
    with deadline(SERVERS):
        dgl.distributed.exit_client()


def _fetch_people(served: Any, about: Record) -> RemoteGraph:
    count = served.num_nodes()

    def fetch(key: str) -> NDArray[Any]:
        return served.ndata[key][torch.arange(count)].numpy()

    labels, groups, roles = (fetch(key).astype(np.int32) for key in ("y", "s", "role"))
    if about["format_version"] > 1:
        clusters = fetch("clusters")
    else:  # which kept none, so each node stands alone
        clusters = np.arange(count, dtype=np.int32).repeat(2).reshape(count, 2)
    return RemoteGraph(
        served=served,
        schema=Schema(**about["schema"]),
        labels=labels,
        groups=groups,
        roles=roles,
        sample_weights=fetch(SAMPLE_WEIGHT) if SAMPLE_WEIGHT in served.ndata else None,
        degrees=torch.from_numpy(fetch("degree")).float(),
        clusters=clusters,
        encoding=Encoding(**about["encoding"]),
        profile=about["profile"],
    )
