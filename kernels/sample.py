"""Draw neighbours from a CSC matrix, and number the nodes that were drawn."""

from torch import Tensor

from .cpu import sample as loops


def sample(
    indptr: Tensor, indices: Tensor, rows: Tensor, fanout: int, key: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Up to `fanout` entries of each of `rows`, uniformly and without replacement.

    A row's draw depends on `key` and the row alone, not on the batch or the threads. A negative
    fanout keeps every entry.

    Returns:
        The sample's `indptr` and `indices`, and each entry's position in the given `indices`.
    """
    return loops.sample(indptr, indices, rows, fanout, key)


def relabel(rows: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """`rows` followed by the other values of `indices` as first seen, and `indices` into that."""
    return loops.relabel(rows, indices)
