"""Which of the node table's columns are features, and of what kind."""

import re
from collections.abc import Collection

import polars as pl

from ..errors import InputError
from ..graph.columns import kind_of
from ..graph.schema import MAX_COLUMNS, Schema
from .cells import Parsed, formula_errors, kind_of_text, parse_each_way, tidy
from .ids import looks_like_ids, numbers_the_rows
from .layout import is_unnamed, original_name
from .notes import Notes
from .sources import INDEX
from .vectors import is_list, is_written_list, spread


def infer_features(
    table: pl.DataFrame, taken: Collection[str], schema: Schema, notes: Notes
) -> tuple[list[Parsed], dict[str, int]]:
    """The columns that are not `taken`, each in the kind that it has, and the lists' lengths."""
    columns, vectors = list[Parsed](), {}
    for place, cells in enumerate(table, 1):
        name, original = cells.name, original_name(cells.name)
        if name in taken or original in taken:
            continue
        if name in schema.categorical:
            columns.append(_literal(cells))
        elif is_unnamed(name):
            _note_unnamed(cells, place, notes)
        elif original != name and original in table and cells.equals(table[original]):
            notes.add(f"Column {original!r} is there twice, and is read once.")
        elif (kind := _kind(cells)) == "list":
            places = spread(cells)
            vectors[name] = len(places)
            columns += [parse_each_way(numbers, "number") for numbers in places]
        elif looks_like_ids(cells, kind):
            notes.add(
                f"Column {name!r} looks like an id, so it is not a feature. Pass --drop {name} to "
                "say so.",
                warn=not numbers_the_rows(cells),
            )
        else:
            columns.append(_parsed(cells, kind, notes))
    _check_names([column.cells.name for column in columns])
    return columns, vectors


def saved_features(table: pl.DataFrame, schema: Schema, notes: Notes) -> list[Parsed]:
    """A model's feature columns, each in the kind that it had in training."""
    columns = {cells.name: cells for cells in table}
    for name, length in schema.vectors.items():
        columns |= {numbers.name: numbers for numbers in spread(table[name], length)}
    return [
        _literal(columns[name])
        if name in schema.categorical
        else _parsed(columns[name], kind, notes)
        for name, kind in schema.features.items()
    ]


def feature_sources(schema: Schema) -> list[str]:
    """The table's columns from which a model's features come."""
    places = schema.vector_places
    return list(dict.fromkeys(places.get(name, name) for name in schema.features))


def _kind(cells: pl.Series) -> str:
    if is_list(cells):
        return "list"
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return kind_of(cells)
    kind = kind_of_text(cells)
    return "list" if kind == "category" and is_written_list(cells) else kind


def _parsed(cells: pl.Series, kind: str, notes: Notes) -> Parsed:
    parsed = parse_each_way(cells, kind)
    if errors := formula_errors(cells, next(iter(parsed.readings.values()))):
        notes.add(
            f"Column {cells.name!r} has a spreadsheet's error, such as {errors[0]}, in "
            f"{len(errors):,} of its cells. They count as empty.",
            warn=True,
        )
    return parsed


def _literal(cells: pl.Series) -> Parsed:
    return Parsed(cells, "category", {None: tidy(cells, literal=True).cast(pl.String)})


def _note_unnamed(cells: pl.Series, place: int, notes: Notes) -> None:
    """An index that pandas or R wrote is left out quietly, and other content with a warning."""
    if cells.name != INDEX and (cells.dtype.is_nested() or tidy(cells).count()):
        is_index = place == 1 or cells.name.startswith("__index")
        notes.add(f"Column {place} has no name and is left out.", warn=not is_index)


def _check_names(names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"The node table has {len(names):,} features; the limit is {MAX_COLUMNS:,}."
        )
    if len(set(names)) < len(names):
        name = next(name for name in names if names.count(name) > 1)
        listed = re.sub(r"\[\d+\]$", "", name)
        raise InputError(f"Column {name!r} is also a place in the lists of {listed!r}. Rename it.")
