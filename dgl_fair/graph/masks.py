"""A split that comes as a mask for each role, as DGL and PyG keep it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .schema import TEST, TRAIN, VALIDATION
from .tensors import as_array

#: The role that each mask gives, by the name that DGL and PyG use for it.
MASKS = {"train_mask": TRAIN, "val_mask": VALIDATION, "valid_mask": VALIDATION, "test_mask": TEST}


def roles_from_masks(given: Mapping[str, Any], count: int) -> NDArray[np.int32] | None:
    """Each node's role, or -1, by those of `MASKS` that are `given`. `None` if none is.

    Nodes in no mask train if there is no training mask, and are tested if there is no test mask.
    """
    masks = {name: _mask(given[name], name, count) for name in MASKS if given.get(name) is not None}
    if not masks:
        return None
    if (twice := np.sum(list(masks.values()), axis=0) > 1).any():
        both = [name for name, mask in masks.items() if mask[twice.argmax()]]
        raise InputError(
            f"Node {twice.argmax():,} is in both {both[0]} and {both[1]}. Give each node one role."
        )
    rest = next((role for role in (TRAIN, TEST) if role not in map(MASKS.get, masks)), -1)
    roles = np.full(count, rest, np.int32)
    for name, mask in masks.items():
        roles[mask] = MASKS[name]
    return roles


def _mask(given: Any, name: str, count: int) -> NDArray[np.bool_]:
    """From a boolean or a 0 or 1 for each node, or from a list of nodes."""
    values = as_array(given)
    if values.shape in ((count,), (count, 1)) and np.isin(values, (0, 1)).all():
        return values.ravel().astype(np.bool_)
    if values.ndim == 2 and len(values) == count:
        raise InputError(f"{name} holds {values.shape[1]} splits. Choose one: {name}[:, 0].")
    is_list = values.ndim == 1 and (values.dtype.kind in "iu" or not len(values))
    if not is_list or ((values < 0) | (values >= count)).any():
        raise InputError(
            f"{name} must hold a boolean for each of the {count:,} nodes, or nodes' numbers from 0."
        )
    return np.isin(np.arange(count), values)
