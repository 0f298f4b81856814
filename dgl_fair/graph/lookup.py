"""Finding one id at a time among many, without Polars and without changing any state."""

import re
from bisect import bisect_left
from typing import Any

import numpy as np

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INTEGER = re.compile(r"-?\d+", re.ASCII)


def id_text(cell: Any) -> str:
    """An id as text, in which `7` and `7.0` are the same. An empty cell gives no text."""
    text = "" if cell is None or cell != cell else str(cell).strip()
    whole = isinstance(cell, float | np.floating) and _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


class Lookup:
    """The rows of some `ids`: an array, or a Polars column of whole numbers or of text."""

    def __init__(self, ids: Any) -> None:
        values = np.asarray(ids) if isinstance(ids, np.ndarray) else ids.to_numpy()
        self.numeric = values.dtype.kind in "iu"
        if self.numeric:
            self._order = np.argsort(values, kind="stable").astype(np.int32)
            self._sorted = values[self._order]
        else:
            self._rows = {str(value): row for row, value in enumerate(values)}

    @property
    def next_number(self) -> int:
        """The number of a row that follows the last, where ids are the rows' numbers."""
        return int(self._sorted[-1]) + 1 if self.numeric else len(self._rows)

    def key(self, cell: Any) -> int | str:
        """An id in the one spelling by which it is compared: a number where the ids are."""
        if self.numeric and type(cell) is int:
            return cell
        text = id_text(cell)
        return int(text) if self.numeric and _INTEGER.fullmatch(text) else text

    def row(self, key: int | str) -> int:
        """The row of a `key`, or -1."""
        if isinstance(key, str):
            return -1 if self.numeric else self._rows.get(key, -1)
        ordered = self._sorted.data
        place = key - ordered[0]  # where it is if no number is left out
        if not (0 <= place < len(ordered) and ordered[place] == key):
            place = min(bisect_left(ordered, key), len(ordered) - 1)
        return self._order.item(place) if ordered[place] == key else -1
