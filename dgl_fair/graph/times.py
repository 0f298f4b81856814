"""Times as numbers, and who was known by a time."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .links import Links
from .schema import Schema


def as_time(value: Any, schema: Schema) -> float:
    """A date as seconds since 1970 in UTC, or a number where the graph's times are numbers."""
    try:
        if schema.time_kind == "number":
            if math.isfinite(time := float(value)):
                return time
        else:
            date = datetime.fromisoformat(str(value).strip())
            return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
    except (TypeError, ValueError):
        pass
    wanted = "a number" if schema.time_kind == "number" else "a date such as 2026-01-31"
    raise InputError(
        f"The times in {schema.time[0]!r} are {schema.time_kind}s, so --test-after needs {wanted}, "
        f"not {value!r}."
    )


def known_by(
    time: float, times: NDArray[np.float64] | None, links: Sequence[Links]
) -> NDArray[np.bool_]:
    """Who was known by then: by their own `times`, or without those by their first link."""
    if times is not None:
        return np.asarray(times <= time)
    known = np.zeros(links[0].num_nodes, np.bool_)
    for table in links:
        for people in table.people_by(time):
            known[people] = True
    return known
