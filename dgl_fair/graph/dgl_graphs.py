"""Between `Graph` and `dgl.DGLGraph`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._dgl_setup import import_dgl
from ..errors import InputError, suggest
from ..sampling.block import WEIGHT
from .links import Links, edge_fields
from .masks import roles_from_masks
from .schema import MAX_CLASSES, MAX_GROUPS, EdgeTable, Schema
from .tensors import as_weights


def from_dgl(
    g: Any,
    features: str | None,
    label: str | None,
    sensitive: str | None,
    weight: str | None,
    sample_weight: str | None,
) -> dict[str, Any]:
    """The fields of a `Graph`."""
    if not g.is_homogeneous:
        raise InputError("The graph has several node or edge types. Use dgl.to_homogeneous first.")
    g = g.cpu()
    values = torch.empty(g.num_nodes(), 0)
    if features is not None:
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
        weight=[weight] if weight else [],
        sample_weight=sample_weight,
        tables=[EdgeTable(name=None, ends=[], via=None, weight=weight)] if weight else [],
    )
    indptr, indices, edge_ids = g.adj_tensors("csc")
    fields: dict[str, Any] = {"indptr": indptr.long().numpy(), "indices": indices.int().numpy()}
    if weight:
        weights = _weights(g.edata, "edata", weight)
        weights = weights[edge_ids.numpy()] if len(edge_ids) else weights
        fields = edge_fields([Links(**fields, weights=weights)], schema.tables)
    if sample_weight:
        fields["sample_weights"] = _weights(g.ndata, "ndata", sample_weight)
    return fields | {
        "features": values.numpy(),
        "labels": labels,
        "groups": groups,
        "schema": schema,
        "ids": np.arange(g.num_nodes()),
        "roles": roles_from_masks(g.ndata, g.num_nodes()),
    }


def _ndata(g: Any, key: str) -> torch.Tensor:
    if key not in g.ndata:
        raise InputError(f"The graph has no ndata[{key!r}]. {suggest(key, g.ndata)}")
    return g.ndata[key].detach()


def _weights(data: Any, side: str, key: str) -> NDArray[np.float64]:
    if key not in data:
        raise InputError(f"The graph has no {side}[{key!r}]. {suggest(key, data)}")
    return as_weights(data[key], f"{side}[{key!r}]", len(data[key]))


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


def to_dgl(links: Links, ndata: dict[str, NDArray[Any]]) -> Any:
    """A DGL graph with the people's `ndata`. Any further nodes of `links` are things."""
    dgl = import_dgl("to_dgl")
    indptr, indices = torch.from_numpy(links.indptr), torch.from_numpy(links.indices).long()
    # DGL takes a graph without edge ids, but some of its sums over edges then crash.
    g = dgl.graph(("csc", (indptr, indices, torch.arange(len(indices)))), num_nodes=links.num_nodes)
    things = links.num_nodes - len(ndata["x"])
    for key, values in ndata.items():
        is_code, given = key in ("y", "s"), torch.from_numpy(values)
        if things:
            given = torch.cat([given, given.new_full((things, *given.shape[1:]), -is_code)])
        g.ndata[key] = given.long() if is_code else given.float()
    if things:
        g.ndata["thing"] = torch.arange(links.num_nodes) >= len(ndata["x"])
    if links.weights is not None:
        g.edata[WEIGHT] = torch.from_numpy(links.weights).float()
    return g
