"""From PyTorch Geometric's `Data`, without importing it."""

from numbers import Integral
from typing import Any

from ..errors import InputError, suggest
from .arrays import from_arrays
from .masks import MASKS


def from_pyg(
    data: Any,
    features: str,
    label: str | None,
    sensitive: Any,
    weight: str | None,
    sample_weight: str | None,
) -> dict[str, Any]:
    """The fields of a `Graph`."""
    if hasattr(data, "node_types"):
        raise InputError("The graph has several node or edge types. Use data.to_homogeneous first.")
    if not hasattr(data, "edge_attrs"):
        raise InputError(
            f"Expected a PyG Data, not {type(data).__name__}. Of a data set, pass [0]."
        )

    def stored(key: str | None, *, usual: str | None = None) -> Any:
        """An attribute. The `usual` one for its purpose need not be there."""
        if key is None or (key == usual and key not in data):
            return None
        if key not in data:
            raise InputError(f"The data has no attribute {key!r}. {suggest(key, data.keys())}")
        return data[key]

    def attribute(given: Any) -> tuple[str, Any]:
        if isinstance(given, str):
            return given, stored(given)
        return f"feature {given}" if isinstance(given, Integral) else "group", given

    listed = sensitive if isinstance(sensitive, list | tuple) else [sensitive]
    attributes = dict(attribute(given) for given in listed if given is not None)
    classes = stored(label, usual="y")
    return from_arrays(
        stored(features),
        _edges(data),
        labels={} if classes is None else {str(label): classes},
        sensitive=attributes,
        weight=stored(weight, usual="edge_weight"),
        sample_weight=stored(sample_weight),
        masks={name: data[name] for name in MASKS if name in data},
        directed=True,
    )


def _edges(data: Any) -> Any:
    if "adj_t" in data and "edge_index" not in data:
        matrix = data.adj_t.t()
        return matrix.to_scipy() if hasattr(matrix, "to_scipy") else matrix  # torch_sparse's own
    return tuple(data.edge_index) if "edge_index" in data else None
