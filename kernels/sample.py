"""Draw neighbours from a CSC matrix, number the nodes that were drawn, and drop some edges.

On a GPU, shapes depend on the arguments' shapes alone, so that the host never waits: results are
padded to their greatest possible length with repeats of the first row.
"""

from torch import Tensor

from .backend import has_loops, index_loops
from .cpu import sample as host

#: Fixes a random draw: a number from 0 below 2⁶³, or an int64 scalar on the device.
Key = int | Tensor


def sample(
    indptr: Tensor, indices: Tensor, rows: Tensor, fanout: int, key: Key
) -> tuple[Tensor, Tensor, Tensor]:
    """Up to `fanout` entries of each of `rows`, uniformly and without replacement.

    A row's draw depends on `key` and the row alone, not on the batch, the threads or the device.
    In host memory, a negative fanout keeps every entry.

    Returns:
        The sample's `indptr` and `indices`, and each entry's position in the given `indices`.
    """
    return index_loops("sample", indptr).sample(indptr, indices, rows, fanout, key)


def running_shares(indptr: Tensor, weights: Tensor) -> Tensor:
    """Each entry's share of its row's weight, with those before it, as int32 parts of 2³⁰.

    In whole numbers, every device draws the same sample. This one runs in host memory.
    """
    return host.running_shares(indptr, weights)


def sample_weighted(
    indptr: Tensor, indices: Tensor, shares: Tensor, rows: Tensor, fanout: int, key: Key
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """As `sample`, by the weights whose `running_shares` are given, and for a positive fanout.

    A row of up to `fanout` entries is kept whole. A longer one is sampled systematically (Madow,
    1949): its weight is laid out on a line, and read at `fanout` evenly spaced points from a random
    start. An entry with the share s is thus drawn s · fanout times, rounded up or down at random.

    Returns:
        What `sample` does, and each drawn entry's factor. The mean of factor · value over a row's
        sample has the row's weighted mean as its expectation.
    """
    return index_loops("sample", indptr).sample_weighted(indptr, indices, shares, rows, fanout, key)


def relabel(rows: Tensor, indices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`rows` followed by the other values of `indices` as first seen, and `indices` into that.

    All values lie in `range(count)`.
    """
    return index_loops("sample", rows).relabel(rows, indices, count)


def take(values: Tensor, indices: Tensor) -> Tensor:
    """`values[indices]` for a vector of four-byte numbers, such as one for each node."""
    if not has_loops(values.device):
        return values.index_select(0, indices)
    return index_loops("sample", values).take(values, indices)


def thin(indices: Tensor, views: int, drop: float, key: Key) -> Tensor:
    """`(views, edges)`: which edges each view keeps. View 1 drops each with the chance `drop`."""
    return index_loops("sample", indices).thin(indices, views, round(drop * 2**24), key)
