"""A few newcomers' rows, as a request brings them: dictionaries, a frame or an array."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError, suggest
from ..graph.columns import category_key
from ..graph.lookup import Lookup
from ..graph.schema import Schema
from .cells import BOOLEANS
from .few_cells import read_numbers, read_text
from .groups import cut_into_groups

#: The column of a row that holds its features, where a graph's are an array.
ARRAY = "x"
_TRUTHS = BOOLEANS | {"1": True, "0": False}


class Cells(NamedTuple):
    """A short table of Python values."""

    rows: Sequence[Mapping[str, Any]]
    where: str  #: what messages call it

    def has(self, name: str | None) -> bool:
        """Whether some row has this column."""
        return any(name in row for row in self.rows)

    def column(self, name: str) -> list[Any]:
        """Each row's cell. A row that lacks it is refused: a misspelt name is no empty cell."""
        try:
            return [row[name] for row in self.rows]
        except KeyError:
            number, row = next(pair for pair in enumerate(self.rows, 1) if name not in pair[1])
            lacking = f"Row {number:,} of {self.where}" if self.has(name) else self.where
            raise InputError(
                f"{lacking} has no column {name!r}. {suggest(name, map(str, row))}"
            ) from None


def is_frame(given: Any) -> bool:
    """Whether this is a frame of Polars or pandas."""
    return hasattr(given, "columns")


def frame_rows(frame: Any) -> list[dict[str, Any]]:
    """A frame's rows, with `None` for each empty cell. A named pandas index is a column."""
    if isinstance(frame, pl.DataFrame):
        return frame.to_dicts()
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    return frame.astype(object).where(frame.notna(), None).rename(columns=str).to_dict("records")


def node_cells(rows: Any, schema: Schema) -> Cells:
    """From one dictionary, a list of them or a frame; or from an array, if the model's was one."""
    if is_frame(rows):
        rows = frame_rows(rows)
    rows = [rows] if isinstance(rows, Mapping) else rows.tolist() if hasattr(rows, "ndim") else rows
    if not isinstance(rows, list | tuple) or not rows:
        raise InputError("Give at least one row to score, in a list of dictionaries or a frame.")
    if not all(isinstance(row, Mapping) for row in rows):
        if schema.features:
            raise InputError("Each row to score must be a dictionary, from columns to cells.")
        rows = [{ARRAY: row} for row in (rows if hasattr(rows[0], "__len__") else [rows])]
    return Cells(rows, "the node table")


def new_ids(cells: Cells, name: str | None, known: Lookup) -> list[int | str]:
    """The rows' ids, which must be new. Without an id column, their numbers follow the graph's."""
    if name is None:
        return list(range(known.next_number, known.next_number + len(cells.rows)))
    ids, seen = [known.key(cell) for cell in cells.column(name)], dict[int | str, int]()
    for row, key in enumerate(ids, 1):
        if key == "":
            raise InputError(f"Row {row:,} of {cells.where} has no id in column {name!r}.")
        if known.row(key) >= 0:
            raise InputError(
                f"The id {key!r} in row {row:,} of {cells.where} is already in the graph. Give a "
                "newcomer an id of their own, or score a known node with predict(graph, only=)."
            )
        if seen.setdefault(key, row) != row:
            raise InputError(
                f"The id {key!r} is repeated in column {name!r} of {cells.where}: rows "
                f"{seen[key]:,} and {row:,}. Each node needs its own."
            )
    return ids


def new_groups(cells: Cells, schema: Schema) -> NDArray[np.int32]:
    """Each row's place among a model's groups, or -1 where it is unknown or new."""
    matches = np.ones((len(cells.rows), len(schema.groups)), np.bool_)
    for name, of_groups in schema.attributes.items():
        given = cells.column(name)
        if name in schema.cuts:
            numbers = read_numbers(given, name, "number", (schema.styles or {}).get(name))
            codes, ranges = cut_into_groups(pl.Series(numbers, dtype=pl.Float64), schema.cuts[name])
            given = [ranges[code] if code >= 0 else None for code in codes]
        values = read_text(given, name, literal=name in schema.categorical)
        matches &= [_same_values(value, of_groups) for value in values]
    return np.where(matches.any(1), matches.argmax(1), -1).astype(np.int32)


def _same_values(value: str | None, known: list[str]) -> list[bool]:
    """Which of the `known` values this is. Of those that say yes and no, `Y` and `1` are one."""
    key, keys = category_key(value or ""), [category_key(own) for own in known]
    if key not in keys and {_TRUTHS.get(own) for own in keys} == {True, False}:
        return [_TRUTHS[own] == _TRUTHS.get(key) for own in keys]
    return [own == key for own in keys]
