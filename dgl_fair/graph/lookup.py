"""Finding a few ids at a time among many, without Polars and without changing any state."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INTEGER = re.compile(r"-?\d{1,19}", re.ASCII)


def id_text(cell: Any) -> str:
    """An id as text, in which `7` and `7.0` are the same. An empty cell gives no text."""
    text = "" if cell is None or cell != cell else str(cell).strip()
    whole = isinstance(cell, float | np.floating) and _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


class Lookup:
    """The rows of some `ids`: an array, or a Polars column of whole numbers or of text."""

    def __init__(self, ids: Any) -> None:
        values = np.asarray(ids) if isinstance(ids, np.ndarray) else ids.to_numpy()
        self.numeric = np.can_cast(values.dtype, np.int64)
        self._rows: Any
        if self.numeric:
            self._rows = np.argsort(values, kind="stable").astype(np.int32)
            self._sorted = values[self._rows].astype(np.int64, copy=False)
        else:
            self._rows = {str(value): row for row, value in enumerate(values)}

    @property
    def next_number(self) -> int:
        """The number of a row that follows the last, where ids are the rows' numbers."""
        return int(self._sorted[-1]) + 1 if self.numeric else len(self._rows)

    def key(self, cell: Any) -> int | str:
        """An id in the one spelling by which it is compared: a number where the ids are."""
        text = id_text(cell)
        is_number = self.numeric and _INTEGER.fullmatch(text) and abs(int(text)) < 2**63
        return int(text) if is_number else text

    def __call__(self, keys: Sequence[int | str]) -> NDArray[np.int32]:
        """The row of each key, or -1."""
        if not self.numeric:
            return np.array([self._rows.get(key, -1) for key in keys], np.int32)
        is_number = np.array([type(key) is int for key in keys], np.bool_)
        numbers = np.array([key if type(key) is int else 0 for key in keys], np.int64)
        places = np.minimum(self._sorted.searchsorted(numbers), len(self._sorted) - 1)
        return np.where(is_number & (self._sorted[places] == numbers), self._rows[places], -1)
