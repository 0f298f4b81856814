"""Between `Graph` and `dgl.DGLGraph`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._dgl_setup import import_dgl
from ..errors import InputError, suggest
from .schema import MAX_CLASSES, MAX_GROUPS, Schema


def from_dgl(g: Any, features: str, label: str | None, sensitive: str | None) -> dict[str, Any]:
    """The fields of a `Graph`."""
    if not g.is_homogeneous:
        raise InputError("The graph has several node or edge types. Use dgl.to_homogeneous first.")
    g = g.cpu()
    values = _ndata(g, features).reshape(g.num_nodes(), -1).float().contiguous()
    if not torch.isfinite(values.sum()) and len(bad := (~values.isfinite()).nonzero()):
        row, column = bad[0].tolist()
        raise InputError(
            f"ndata[{features!r}] holds {values[row, column]} at node {row}, column {column}. "
            "Features must be finite."
        )
    labels, classes = _codes(g, label, MAX_CLASSES)
    groups, names = _codes(g, sensitive, MAX_GROUPS)
    schema = Schema(
        label=label,
        sensitive=[sensitive] if sensitive else [],
        classes=classes,
        groups=[str(name) for name in names],
        directed=True,
    )
    indptr, indices, _ = g.adj_tensors("csc")
    return {
        "features": values.numpy(),
        "labels": labels,
        "groups": groups,
        "indptr": indptr.long().numpy(),
        "indices": indices.int().numpy(),
        "schema": schema,
        "ids": np.arange(g.num_nodes()),
    }


def _ndata(g: Any, key: str) -> torch.Tensor:
    if key not in g.ndata:
        raise InputError(f"The graph has no ndata[{key!r}]. {suggest(key, g.ndata)}")
    return g.ndata[key].detach()


def _codes(g: Any, key: str | None, most: int) -> tuple[NDArray[np.int32], list[int]]:
    if key is None:
        return np.full(g.num_nodes(), -1, np.int32), []
    values = _ndata(g, key).flatten().nan_to_num(-1).numpy()
    found = np.unique(values[values != -1])
    if len(values) != g.num_nodes() or (found < 0).any() or (found % 1).any() or len(found) > most:
        raise InputError(
            f"ndata[{key!r}] must hold one whole number a node, -1 for unknown and at most "
            f"{most} others from 0 up."
        )
    codes = np.where(values == -1, -1, np.searchsorted(found, values))
    return codes.astype(np.int32), [int(value) for value in found]


def to_dgl(
    indptr: NDArray[np.int64],
    indices: NDArray[np.int32],
    values: NDArray[np.float32],
    labels: NDArray[np.int32],
    groups: NDArray[np.int32],
) -> Any:
    """A DGL graph with `x`, `y` and `s` in its `ndata`."""
    dgl = import_dgl("to_dgl")
    # DGL takes a graph without edge ids, but some of its sums over edges then crash.
    csc = torch.from_numpy(indptr), torch.from_numpy(indices).long(), torch.arange(len(indices))
    g = dgl.graph(("csc", csc), num_nodes=len(labels))
    g.ndata["x"] = torch.from_numpy(values)
    g.ndata["y"] = torch.from_numpy(labels).long()
    g.ndata["s"] = torch.from_numpy(groups).long()
    return g
