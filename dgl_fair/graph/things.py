"""What a person learns through shared things: how many others share them, and their mean values.

No pair of people is ever formed. Each thing's members are summed once, and a person's own values
are then taken out again, so time and memory are linear in the table however many share a thing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..kernels.cpu.runtime import cached
from .links import Links

Array = NDArray[Any]
#: From some people's rows to their `(people, width)` float32 values.
ValuesOf = Callable[[Array], Array]

_CHUNK = 1 << 15  # people whose values are held at once


class Totals(NamedTuple):
    """What is needed of the members of some things."""

    sums: NDArray[np.float64]  #: `(things, width)`: of their values
    sizes: NDArray[np.int64]  #: `(things,)`: how many they are


def count_sharers(own: sparse.csr_array, sizes: Array) -> NDArray[np.int64]:
    """For each row of `(people, things)` links, the others on its things, once for each thing."""
    others = np.append(0, (sizes[own.indices] - 1).cumsum())
    return np.diff(others[own.indptr])


def thing_totals(links: Links, things: Array, values_of: ValuesOf, width: int) -> Totals:
    """The totals of some distinct `things`, whose members' values have this `width`."""
    slots = np.full(links.num_sources, -1, np.int32)
    slots[things] = np.arange(len(things))
    people = np.flatnonzero(np.bincount(links.members[things].indices))
    indptr, indices = np.asarray(links.indptr), np.asarray(links.indices)
    sums = np.zeros((len(things), width))
    for start in range(0, len(people), _CHUNK):
        part = people[start : start + _CHUNK]
        _add_to_things(indptr, indices, slots, part, np.ascontiguousarray(values_of(part)), sums)
    return Totals(sums, links.sizes[things])


def means_of_others(
    own: sparse.csr_array, totals: Totals, values: Array, default: Array
) -> NDArray[np.float32]:
    """`(people, width)`: the mean values of the others who share things with each person.

    Each thing's other members count alike. A person's things count by their weights, or alike, so
    that a merchant with many customers does not drown a device that two people share.

    Args:
        own: `(people, things)`: their links, with any weights.
        totals: Of those things, these people included.
        values: `(people, width)`: their own.
        default: `(width,)`: what someone gets who shares nothing.
    """
    means = np.array(values, np.float32, order="C")
    links = own.indptr.astype(np.int64), own.indices.astype(np.int32), own.data.astype(float)
    _to_means_of_others(*links, *totals, default, means)
    return means


def fill_sharers_means(
    links: Links, rows: Array, values_of: ValuesOf, default: Array, out: Array
) -> None:
    """Fill `out` with `means_of_others` for these rows, reading only the people who matter."""
    own = links.memberships(rows)
    things = np.flatnonzero(np.bincount(own.indices))
    totals, own = thing_totals(links, things, values_of, len(default)), own[:, things]
    for start in range(0, len(rows), _CHUNK):
        span = slice(start, start + _CHUNK)
        out[span] = means_of_others(own[span], totals, values_of(rows[span]), default)


@partial(cached, nogil=True)
def _add_to_things(
    indptr: Array, indices: Array, slots: Array, people: Array, values: Array, sums: Array
) -> None:
    for place, person in enumerate(people):
        for thing in indices[indptr[person] : indptr[person + 1]]:
            slot = slots[thing]
            if slot >= 0:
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
            others = sizes[things[link]] - 1
            if others > 0:
                total += weights[link]
                factor = weights[link] / others
                for column in range(len(mean)):
                    mean[column] += factor * (sums[things[link], column] - values[person, column])
        for column in range(len(mean)):
            values[person, column] = mean[column] / total if total else default[column]
