"""Which of a model's edge tables each new one is."""

from collections.abc import Sequence

from ..errors import InputError
from .schema import EdgeTable


def match_tables(given: Sequence[EdgeTable], trained: Sequence[EdgeTable]) -> list[int | None]:
    """For each given table its place in `trained`, or `None` for things that the model ignores.

    A table of things is known by its `via`. One of people is known by the names of its ends,
    failing that by its file's name, and failing that by its order.

    Raises:
        InputError: One of `trained` is not given, or the tables cannot be told apart.
    """
    of_people = [place for place, table in enumerate(trained) if not table["via"]]
    places = [_recognised(table, trained, of_people) for table in given]
    unknown = [n for n, table in enumerate(given) if places[n] is None and not table["via"]]
    left = [place for place in of_people if place not in places]
    if unknown and of_people and len(unknown) != len(left):
        raise InputError(
            f"Cannot tell which of the model's edge tables {table_name(given[unknown[0]])} is. "
            f"Give these, in this order: {', '.join(table_name(trained[p]) for p in of_people)}."
        )
    if unknown and not of_people:
        raise InputError(
            f"The model reads no links between people, which {table_name(given[unknown[0]])} "
            "holds. Leave that table out, or train a model with it."
        )
    for number, place in zip(unknown, left, strict=False):
        places[number] = place
    if lacking := [table for place, table in enumerate(trained) if place not in places]:
        raise InputError(
            f"The model also needs the links of {table_name(lacking[0])}. Where there are none, "
            "give a table with only its header."
        )
    return places


def table_name(table: EdgeTable) -> str:
    """What messages and explanations call a table."""
    if table["via"]:
        return repr(table["via"])
    return repr(table["name"] or "–".join(table["ends"]) or "edges")


def _recognised(table: EdgeTable, trained: Sequence[EdgeTable], of_people: list[int]) -> int | None:
    if table["via"]:
        places = [place for place, own in enumerate(trained) if _same(own["via"], table["via"])]
        return places[0] if places else None
    ends = "\0".join(table["ends"])
    places = [p for p in of_people if _same("\0".join(trained[p]["ends"]), ends)] or of_people
    if len(places) > 1:
        places = [place for place in places if _same(trained[place]["name"], table["name"])]
    return places[0] if len(places) == 1 else None


def _same(one: str | None, other: str | None) -> bool:
    return bool(one and other and one.casefold() == other.casefold())
