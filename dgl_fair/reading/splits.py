"""A split that comes with the node table: one column of roles, or a mask for each role."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from ..errors import InputError
from ..graph.columns import category_keys
from ..graph.schema import ROLES, TEST, TRAIN, VALIDATION
from .cells import BOOLEANS, parse, tidy
from .notes import Notes
from .values import Codes

_ROLE_OF = {role: place for place, role in enumerate(ROLES)}
_ROLE_OF |= {"training": TRAIN, "testing": TEST} | dict.fromkeys(["val", "valid"], VALIDATION)
_MASK = re.compile(rf"(is|in|mask)?({'|'.join(_ROLE_OF)})(mask|set)?")


def read_split(
    table: pl.DataFrame, named: str | None, taken: Collection[str], notes: Notes
) -> tuple[Codes | None, list[str]]:
    """Each node's place in `ROLES` or -1, if the table has a split, and the columns that hold it.

    Args:
        named: The split column that the user gave, which comes before any other.
        taken: Columns that are something else.
    """
    free = [cells for cells in table if cells.name not in taken and not cells.dtype.is_nested()]
    masks = _masks(free)
    columns = [cells for cells in free if cells.name.lower() == "split" and _holds_roles(cells)]
    used = [*masks, *(cells.name for cells in columns)]
    if named:
        if others := [name for name in used if name != named]:
            notes.add(f"{others} hold another split, and are left out.")
        return _from_column(table[named]), used
    if not used:
        return None, []
    notes.add(
        f"The split is read from {[*masks] or used}. To split at random, --drop those columns."
    )
    return _from_masks(table, masks) if masks else _from_column(columns[0]), used


def _from_column(cells: pl.Series) -> Codes:
    keys = category_keys(tidy(cells))
    if len(bad := (~keys.is_in(list(_ROLE_OF))).arg_true()):
        raise InputError(
            f"Column {cells.name!r} has {cells[bad[0]]!r} in row {bad[0] + 1:,}. A split column "
            "holds train, validation or test."
        )
    return keys.replace_strict(_ROLE_OF, default=-1, return_dtype=pl.Int32).to_numpy()


def _holds_roles(cells: pl.Series) -> bool:
    keys = category_keys(tidy(cells)).drop_nulls()
    return keys.is_in(list(_ROLE_OF)).sum() > len(keys) / 2


def _masks(columns: list[pl.Series]) -> dict[str, int]:
    """The role of each yes-or-no column that is named like `train_mask` or `is_test`."""
    found, is_sure = {}, False
    for cells in columns:
        name = _MASK.fullmatch(re.sub(r"[\W_]", "", cells.name.lower()))
        if name and category_keys(tidy(cells)).is_in([*BOOLEANS, "0", "1"]).all():
            found[cells.name] = _ROLE_OF[name[2]]
            is_sure |= "mask" in name[0]
    # Alone, `train` may say how someone travels, and `is_valid` whether a record is.
    return found if is_sure or {TRAIN, TEST} <= set(found.values()) else {}


def _from_masks(table: pl.DataFrame, masks: dict[str, int]) -> Codes:
    """Nodes in no mask train if there is no training mask, and are tested if there is no other."""
    chosen = {name: parse(table[name], "boolean").cast(bool).fill_null(False) for name in masks}
    rest = next((role for role in (TRAIN, TEST) if role not in masks.values()), -1)
    roles, seen = np.full(len(table), rest, np.int32), np.zeros(len(table), np.bool_)
    for name, mask in chosen.items():
        if (twice := seen & mask.to_numpy()).any():
            raise InputError(
                f"Row {twice.argmax() + 1:,} is in more than one of the masks {[*masks]}. Give "
                "each node one role, or --drop these columns."
            )
        roles[mask.to_numpy()] = masks[name]
        seen |= mask.to_numpy()
    return roles
