"""A few newcomers' inputs from their cells, without Polars: see `reading/few_cells.py`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.arrays import check_finite, feature_matrix, taken_columns
from ..graph.columns import category_key
from ..graph.graph import Graph
from ..graph.schema import Schema
from ..reading.few_cells import read_lists, read_numbers, read_text
from ..reading.new_rows import ARRAY, Cells, new_groups
from .encoding import Encoding

Array = NDArray[Any]


class NewcomerInputs:
    """Gives what `Encoding.values` would, but zero for the inputs that come from links."""

    def __init__(self, encoding: Encoding, schema: Schema) -> None:
        self.encoding, self.schema = encoding, schema
        self.own_width = encoding.link_inputs.start - encoding.degree
        effects = list(enumerate(encoding.effects, encoding.effect_inputs.start))
        of_numbers = [(place, effect) for place, effect in effects if "input" in effect]
        self._places = np.array([*range(self.own_width), *(place for place, _ in of_numbers)], int)
        #: Clips and ranks the plain inputs, and adds their effects.
        self._of_plain = Encoding(
            columns=None,
            mean=[0.0] * len(self._places),
            deviation=[1.0] * len(self._places),
            standardize=False,
            bounds=encoding.bounds,
            curves=[_with_arrays(curve) for curve in encoding.curves],
            effects=[_with_arrays(effect) for _, effect in of_numbers],
        )
        #: Each effect of a column of categories, with each category's bin.
        self._of_categories = [
            (place, effect, {key: own for own, key in enumerate(effect["categories"])})
            for place, effect in effects
            if "column" in effect
        ]

    def __call__(self, cells: Cells) -> NDArray[np.float32]:
        """`(rows, width)` inputs before scaling."""
        encoding, count = self.encoding, len(cells.rows)
        out = np.zeros((count, encoding.width), np.float32)
        if self.own_width:
            plain = self._array(cells) if encoding.columns is None else self._plain(cells)
            out[:, self._places] = self._of_plain.values(_unlinked(plain))
        for place, effect, bins in self._of_categories:
            keys = self._keys(cells, effect["column"])
            out[:, place] = [effect["values"][bins.get(key, len(bins))] for key in keys]
        if encoding.groups:
            out[:, len(encoding.mean) :] = encoding.indicators(new_groups(cells, self.schema))
        return out

    def _plain(self, cells: Cells) -> NDArray[np.float32]:
        """As `graph.columns.encode_columns` makes them of a frame."""
        places, inputs, styles = dict[str, Any](), list[list[Any]](), self.schema.styles or {}
        for name, length in self.schema.vectors.items():
            lists = read_lists(cells.column(name), name, length)
            places |= {f"{name}[{at}]": own for at, own in enumerate(lists)}
        for column in self.encoding.columns or []:
            name = column["name"]
            if "categories" in column:
                values: list[Any] = self._keys(cells, name)
                inputs += [[key == own for key in values] for own in column["categories"]]
            else:
                given = places.get(name) or cells.column(name)
                values = read_numbers(given, name, column["kind"], styles.get(name))
                if column.get("too_few"):
                    inputs.append([0] * len(values))
                else:
                    fill, center = column["fill"], column["center"]
                    inputs.append([(fill if own is None else own) - center for own in values])
            if column["empty"]:
                inputs.append([value is None for value in values])
        return np.array(inputs, np.float32).T

    def _keys(self, cells: Cells, name: str) -> list[str | None]:
        values = read_text(cells.column(name), name, literal=name in self.schema.categorical)
        return [value and category_key(value) for value in values]

    def _array(self, cells: Cells) -> NDArray[np.float32]:
        """The rows may still have the columns that held the groups in training."""
        values, taken = feature_matrix(cells.column(ARRAY)), taken_columns(self.schema)
        if values.shape[1] == self.own_width:
            taken = []
        elif values.shape[1] != self.own_width + len(taken):
            raise InputError(
                f"The model was trained on an array of {self.own_width + len(taken)} features, "
                f"but these rows have {values.shape[1]}."
            )
        check_finite(values, taken)
        return np.delete(values, taken, axis=1) if taken else values


def _with_arrays(saved: dict[str, Any]) -> dict[str, Any]:
    """A curve or an effect, whose lists NumPy would otherwise convert in each call."""
    return {
        name: np.array(part) if isinstance(part, list) else part for name, part in saved.items()
    }


def _unlinked(features: NDArray[np.float32]) -> Graph:
    count = len(features)
    unknown, edges = np.full(count, -1, np.int32), np.empty(0, np.int32)
    indptr = np.zeros(count + 1, np.int64)
    return Graph(features, unknown, unknown, indptr, edges, Schema(), np.arange(count))
