"""What NumPy, torch or SciPy holds, in NumPy's or SciPy's form."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from ..errors import InputError


def is_sparse(given: Any) -> bool:
    """Whether this is a sparse matrix of SciPy or torch."""
    if isinstance(given, torch.Tensor):
        return given.layout != torch.strided
    return scipy.sparse.issparse(given)


def as_sparse(given: Any) -> scipy.sparse.coo_array:
    """Any matrix as its entries and their places."""
    if isinstance(given, torch.Tensor):
        entries = given.detach().to_sparse_coo().coalesce()
        places = tuple(as_array(entries.indices()))
        return scipy.sparse.coo_array((as_array(entries.values()), places), tuple(given.shape))
    return scipy.sparse.coo_array(given)


def as_array(given: Any) -> NDArray[Any]:
    """A dense array on the host, which shares the memory of `given` where it can."""
    if is_sparse(given):
        return as_sparse(given).toarray()
    if isinstance(given, torch.Tensor):
        is_half = given.dtype in (torch.bfloat16, torch.float16)  # which NumPy or SciPy lacks
        return (given.float() if is_half else given).numpy(force=True)
    return np.asarray(given)


def as_weights(given: Any, name: str, count: int) -> NDArray[np.float64]:
    """`count` weights, which are refused by `name` unless all are finite and 0 or more."""
    weights = as_array(given).astype(np.float64).ravel()
    if len(weights) != count:
        raise InputError(f"{name} must hold one weight in each row: {count:,} in all.")
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"{name} holds {weights[bad[0]]} in row {bad[0]:,}. A weight must be a finite number, "
            "0 or more."
        )
    return weights
