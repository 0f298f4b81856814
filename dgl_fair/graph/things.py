"""What a person learns through shared things: how many others share them, and their mean values.

No pair of people is ever formed. Each thing's members are summed once, and a person's own values
are then taken out again, so time and memory are linear in the table however many share a thing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.cpu.runtime import cached
from .links import Links

Array = NDArray[Any]

_CHUNK = 1 << 15  # people whose values are held at once


def count_sharers(links: Links, rows: Array) -> NDArray[np.int64]:
    """For each of these people, the others who share a thing, counted once for each such thing."""
    own, offsets = links.memberships(rows), links.members.indptr
    others = np.append(0, (offsets[own.indices + 1] - offsets[own.indices] - 1).cumsum())
    return np.diff(others[own.indptr])


def sharers_means(
    links: Links, rows: Array, values_of: Callable[[Array], Array], default: Array, out: Array
) -> None:
    """Fill `out` with the mean values of the others who share things with each of `rows`.

    Each thing's other members count alike. A person's things count by their weights, or alike, so
    that a merchant with many customers does not drown a device that two people share.

    Args:
        links: A table of things.
        rows: Some people.
        values_of: Gives some people's `(people, width)` float32 values.
        default: `(width,)`: what someone gets who shares nothing.
        out: `(rows, width)`.
    """
    own = links.memberships(rows)
    things = np.flatnonzero(np.bincount(own.indices, minlength=links.num_sources))
    members = links.members[things]
    slots = np.full(links.num_sources, -1, np.int32)
    slots[things] = np.arange(len(things))
    people = np.flatnonzero(np.bincount(members.indices))
    sums, sizes = np.zeros((len(things), len(default))), np.diff(members.indptr).astype(np.int64)
    indptr, indices = np.asarray(links.indptr), np.asarray(links.indices)
    for start in range(0, len(people), _CHUNK):
        part = people[start : start + _CHUNK]
        _add_to_things(indptr, indices, slots, part, np.ascontiguousarray(values_of(part)), sums)
    offsets, places, weights = (
        own.indptr.astype(np.int64),
        slots[own.indices],
        own.data.astype(float),
    )
    for start in range(0, len(rows), _CHUNK):
        means = np.array(values_of(rows[start : start + _CHUNK]), order="C")
        _to_means_of_others(offsets[start:], places, weights, sums, sizes, default, means)
        out[start : start + _CHUNK] = means


@partial(cached, nogil=True)
def _add_to_things(
    indptr: Array, indices: Array, slots: Array, people: Array, values: Array, sums: Array
) -> None:
    for place, person in enumerate(people):
        for thing in indices[indptr[person] : indptr[person + 1]]:
            if (slot := slots[thing]) >= 0:
                for column in range(values.shape[1]):
                    sums[slot, column] += values[place, column]


@partial(cached, nogil=True)
def _to_means_of_others(
    indptr: Array,
    things: Array,
    weights: Array,
    sums: Array,
    sizes: Array,
    default: Array,
    values: Array,
) -> None:
    """Replace each person's own `values`."""
    mean = np.empty(values.shape[1])
    for person in range(len(values)):
        mean[:], total = 0.0, 0.0
        for link in range(indptr[person], indptr[person + 1]):
            if (others := sizes[things[link]] - 1) > 0:
                total += weights[link]
                factor = weights[link] / others
                for column in range(len(mean)):
                    mean[column] += factor * (sums[things[link], column] - values[person, column])
        for column in range(len(mean)):
            values[person, column] = mean[column] / total if total else default[column]
