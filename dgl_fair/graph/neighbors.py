"""Plain statistics of each node's neighbours, for models that are not networks."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.cpu.runtime import cached

Array = NDArray[Any]


def neighbor_means(
    indptr: Array, indices: Array, values: Array, rows: Array
) -> NDArray[np.float32]:
    """`(rows, width)`: the mean of each row's in-neighbours' values, or its own if it has none."""
    out = np.zeros((len(rows), values.shape[1]), np.float32)
    _fill_means(np.asarray(indptr), np.asarray(indices), np.asarray(values), rows, out)
    return out


@partial(cached, nogil=True)
def _fill_means(indptr: Array, indices: Array, values: Array, rows: Array, out: Array) -> None:
    for place, row in enumerate(rows):
        degree = indptr[row + 1] - indptr[row]
        for edge in range(indptr[row], indptr[row + 1]):
            for column in range(values.shape[1]):
                out[place, column] += values[indices[edge], column]
        for column in range(values.shape[1]):
            out[place, column] = out[place, column] / degree if degree else values[row, column]
