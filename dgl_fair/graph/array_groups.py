"""Labels and groups that come as arrays, and the columns of features that only repeat a group."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .schema import FEWEST_PEOPLE, MAX_GROUPS
from .tensors import as_array

Array = NDArray[Any]
_FEWEST_ROWS = 20  # in a shorter table, two columns may agree by chance
_SAMPLE = 1000


class Coded(NamedTuple):
    """One value a node, as places in the sorted values."""

    codes: NDArray[np.int32]  #: -1 where unknown
    values: list[Any]


def coded(given: Any, name: str, count: int, most: int, *, unknown: int | None = -1) -> Coded:
    """Numbers or text, with at most `most` values. NaN, `None` and `unknown` are no value."""
    cells = as_array(given)
    if cells.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} needs one value for each of the {count:,} nodes, but has the shape "
            f"{cells.shape}."
        )
    cells = cells.ravel()
    if cells.dtype == object:
        import pyarrow  # it knows each library's way to say that a value is missing

        column = pyarrow.array(cells, from_pandas=True)
        known = column.is_valid().to_numpy(zero_copy_only=False)
        present = np.array(column.drop_null().to_pylist())
    else:
        known = cells == cells
        present = cells[known]
    if present.dtype.kind in "if":
        known[known] = is_value = present != unknown
        present = present[is_value]
    values, codes = np.unique(present), np.full(count, -1, np.int32)
    if len(values) > most:
        raise InputError(
            f"{name} has {len(values):,} different values, and the limit is {most}. Cut a quantity "
            "into a few ranges first, as numpy.digitize does."
        )
    codes[known] = values.searchsorted(present)
    whole = values.dtype.kind == "b" or (values.dtype.kind == "f" and not (values % 1).any())
    return Coded(codes, (values.astype(int) if whole else values).tolist())


def read_attributes(sensitive: Any, x: Array) -> tuple[dict[str, Coded], list[int]]:
    """Each sensitive attribute by its name, and the columns of `x` that were named as one."""
    if not isinstance(sensitive, Mapping):
        sensitive = {} if sensitive is None else {"group": sensitive}
    attributes, columns = {}, []
    for name, given in sensitive.items():
        unknown: int | None = -1
        if isinstance(given, Integral):
            if not -x.shape[1] <= int(given) < x.shape[1]:
                raise InputError(f"x has {x.shape[1]} columns, so sensitive cannot be {given}.")
            columns.append(int(given) % x.shape[1])
            given, unknown = x[:, columns[-1]], None  # a standardised column may well hold -1
        found = coded(given, f"The sensitive {name!r}", len(x), MAX_GROUPS, unknown=unknown)
        attributes[str(name)] = found
    return attributes, columns


def combined(attributes: list[Coded], count: int) -> tuple[NDArray[np.int32], list[list[str]]]:
    """A group for each combination of values that some node has: its nodes, and those values."""
    groups = np.full(count, -1, np.int32)
    if not attributes:
        return groups, []
    known = np.logical_and.reduce([codes >= 0 for codes, _ in attributes])
    sizes = [max(len(values), 1) for _, values in attributes]
    keys = np.ravel_multi_index([codes[known] for codes, _ in attributes], sizes)
    found = np.unique(keys)
    if len(found) > MAX_GROUPS:
        raise InputError(f"sensitive makes {len(found)} groups, and the limit is {MAX_GROUPS}.")
    groups[known] = found.searchsorted(keys)
    return groups, [
        [str(values[place]) for (_, values), place in zip(attributes, places, strict=True)]
        for places in zip(*np.unravel_index(found, sizes), strict=True)
    ]


def copies_of(attribute: Coded, x: Array) -> list[int]:
    """The columns that vary with the attribute alone: itself in any coding, or its indicators."""
    rows, columns = np.flatnonzero(attribute.codes >= 0), np.arange(x.shape[1])
    if len(rows) < _FEWEST_ROWS:
        return []
    codes = attribute.codes[rows]
    _, first, places, sizes = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True
    )
    usual = x[rows[first]]
    # A column that sets only a few people apart may do so by chance.
    columns = columns[sizes @ (usual != usual[sizes.argmax()]) >= FEWEST_PEOPLE]
    for part in (slice(_SAMPLE), slice(None)):  # most columns fail early
        same = x[np.ix_(rows[part], columns)] == usual[np.ix_(places[part], columns)]
        columns = columns[same.all(0)]
    return columns.tolist()
