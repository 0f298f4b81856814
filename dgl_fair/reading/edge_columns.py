"""What each column of an edge table is: an end, a thing, a weight or a time."""

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from .ends import ExpectedEdges, find_ends, find_owner, named_columns, stated_ends
from .notes import Notes
from .tables import Chunk


class EdgeColumns(NamedTuple):
    """The columns of one edge table that are read."""

    #: The source and the target; or in a table that only links people to things, the person.
    people: tuple[str, ...]
    #: For each name in `via` that the table has, its column. The things are the first person's.
    things: dict[str, str]
    #: The same for `weight` and `time`, of which a table has at most one each.
    weight: dict[str, str]
    time: dict[str, str]

    @property
    def others(self) -> list[str]:
        """All but the columns of people."""
        names = [*self.things.values(), *self.weight.values(), *self.time.values()]
        return list(dict.fromkeys(names))


def find_columns(chunk: Chunk, expected: ExpectedEdges, notes: Notes) -> EdgeColumns:
    """The columns of a table that starts with `chunk`. One without rows may have no people."""
    found = EdgeColumns(
        people=(),
        things=named_columns(expected.via, chunk.table.columns),
        weight=_at_most_one(expected.weight, chunk, "--weight"),
        time=_at_most_one(expected.time, chunk, "--time"),
    )
    rest = [name for name in chunk.table.columns if name not in found.others]
    if chunk.table.is_empty() and chunk.table.width != 1:  # one word is no header
        two = tuple(rest) if len(rest) == 2 and not found.things else ()
        return found._replace(people=stated_ends(rest, expected) or two)
    if found.things:
        ends = stated_ends(rest, expected)
        return found._replace(people=ends or (find_owner(chunk, rest, expected),))
    ends = find_ends(chunk, rest, expected, notes)
    if twice := set(ends) & set(found.others):
        raise InputError(
            f"Column {min(twice)!r} of {chunk.where} is given both as an end and as a weight or "
            "time."
        )
    return found._replace(people=ends)


def _at_most_one(names: Sequence[str], chunk: Chunk, flag: str) -> dict[str, str]:
    found = named_columns(names, chunk.table.columns)
    if len(set(found.values())) > 1:
        raise InputError(
            f"{chunk.where} has more than one of the columns that {flag} names: {[*found]}. "
            "Rename one of them."
        )
    return found
