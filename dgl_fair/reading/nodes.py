"""The node table to ids, labels, groups, features and a split."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError, suggest
from ..graph.columns import kind_of
from ..graph.frames import bounded
from ..graph.schema import Schema
from .cells import formula_errors, parse_each_way, plain_numbers
from .features import feature_sources, infer_features, saved_features
from .groups import combine, note_copies, read_attributes
from .ids import read_ids, rival_ids
from .keywords import Request
from .labels import read_labels
from .layout import Expected, is_number, original_name
from .measures import Column, Measure, read_times, read_weights
from .notes import Notes
from .sources import describe
from .splits import read_split
from .styles import read_separately, settle_styles
from .tables import read_chunks
from .values import Codes

_PATTERN_TO_POLARS = re.compile(r"\*|\^.*\$")


class Nodes(NamedTuple):
    """A node table, read."""

    schema: Schema
    ids: pl.Series
    labels: Codes
    groups: Codes
    features: pl.DataFrame
    roles: Codes | None
    #: Where row numbers are the ids, the columns that might have been meant instead.
    rivals: dict[str, np.ndarray]
    sample_weights: NDArray[np.float64] | None
    times: NDArray[np.float64] | None
    time_names: list[str]  #: the one of the schema's `time` that the table has, if any
    things: dict[str, pl.Series]  #: the columns that `via` names


def read_nodes(source: Any, request: Request, notes: Notes) -> Nodes:
    """Read the node table `source` for training or, with a saved schema, as a model's was read."""
    table, shown = _load(source, request, notes)
    schema = _without_absent_roles(request.schema, table, notes)
    taken = {*request.roles, *schema.dropped, *filter(None, [request.split_column])}
    taken |= {*_optional_columns(schema)}
    if schema.id:
        ids, rivals = read_ids(table[schema.id], describe(source, "node")), {}
    else:
        ids = pl.Series("", np.arange(len(table)))
        rivals = rival_ids(
            c for c in table if c.name not in taken and c.name not in schema.features
        )

    roles = None
    if request.split_column or not request.saved:
        others = {*taken, *schema.categorical}
        roles, used = read_split(table, request.split_column, others, notes)
        taken |= set(used)
    if request.saved:
        columns, vectors = saved_features(table, schema, notes), schema.vectors
    else:
        columns, vectors = infer_features(table, taken, schema, notes)
    to_cut = [parse_each_way(table[name], "number") for name in schema.cuts]
    if request.saved and schema.styles is None:
        values, styles = read_separately(columns + to_cut), None
    else:
        values, styles = settle_styles(
            columns + to_cut, shown, _saved_styles(schema, source), notes
        )
    features = pl.DataFrame([values[column.cells.name] for column in columns])

    labels = groups = np.full(len(table), -1, np.int32)
    classes, names, group_values = list[Any](), list[str](), list[list[str]]()
    if schema.label:
        labels, classes = read_labels(table[schema.label], schema, request.positive, notes)
    if schema.sensitive:
        attributes = read_attributes(table, values, schema, notes)
        groups, names, group_values = combine(attributes, schema)
        if not request.saved:
            note_copies(features, attributes, notes)
    time_names = [name for name in schema.time if name in table.columns]
    weights, times = _read_measures(table, describe(source, "node"), schema, time_names)
    for name, measure in ((schema.sample_weight, weights), (next(iter(time_names), None), times)):
        if name and measure and measure.style and styles is not None:
            styles[name] = measure.style
    schema = replace(
        schema,
        classes=classes,
        groups=names,
        group_values=group_values,
        features=schema.features or {cells.name: kind_of(cells) for cells in features},
        vectors=vectors,
        styles=styles,
        time_kind=times.kind if times else None,
    )
    return Nodes(
        schema,
        ids,
        labels,
        groups,
        features,
        roles,
        rivals,
        sample_weights=weights.values if weights else None,
        times=times.values if times else None,
        time_names=time_names,
        things={name: table[name] for name in schema.via if name in table.columns},
    )


def _optional_columns(schema: Schema) -> list[str]:
    """Names that are no features, if the node table has them."""
    return [*schema.via, *schema.time, *filter(None, [schema.sample_weight])]


def _read_measures(
    table: pl.DataFrame, where: str, schema: Schema, time_names: list[str]
) -> tuple[Measure | None, Measure | None]:
    """The sample weights and the times, where the table has them."""

    def column(name: str) -> tuple[Column, str | None]:
        cells = Column(table[name], lambda row: f"row {row + 1:,} of {where}")
        return cells, (schema.styles or {}).get(name)

    if len(time_names) > 1:
        raise InputError(f"{where} has more than one of the times {time_names}. Rename one.")
    weights = read_weights(*column(schema.sample_weight)) if schema.sample_weight else None
    if weights and schema.label and not weights.values.any():
        raise InputError(f"Column {schema.sample_weight!r} of {where} gives everyone the weight 0.")
    return weights, read_times(*column(time_names[0])) if time_names else None


def _load(source: Any, request: Request, notes: Notes) -> tuple[pl.DataFrame, dict[str, str]]:
    """The whole table, and the decimal mark of each column that is numbers already."""
    schema, where = request.schema, describe(source, "node")
    needed = [*request.columns, *feature_sources(schema)]
    as_text = {*request.roles, *schema.categorical, *schema.dropped, *request.columns}
    as_text |= {*_optional_columns(schema)}
    as_text |= {name for name, kind in schema.features.items() if kind != "number"}
    chunks = read_chunks(source, Expected("node", needed, spellings=[*as_text]), notes)
    first, second, shown = next(chunks), next(chunks, None), dict[str, str]()
    _check_columns(first, needed, where)

    def compact(chunk: pl.DataFrame) -> pl.DataFrame:
        """Numbers take half the memory of their text, which counts in a table of many chunks."""
        columns = []
        for cells in chunk:
            numbers = None if original_name(cells.name) in as_text else plain_numbers(cells)
            if numbers is None or formula_errors(cells, numbers):  # these are yet to be reported
                columns.append(cells)
            else:
                columns.append(numbers)
                shown.update({cells.name: "."} if numbers.dtype.is_float() else {})
        return pl.DataFrame(columns)

    parts = [first] if second is None else bounded(map(compact, chain([first, second], chunks)))
    table = pl.concat(parts, how="vertical_relaxed", rechunk=False)
    _check_rows(table, request.roles, where)
    return table, {name: mark for name, mark in shown.items() if table[name].dtype.is_float()}


def _saved_styles(schema: Schema, source: Any) -> dict[str, str]:
    """A sheet's numbers are not text, and reach us with a point whatever the model was shown."""
    is_sheet = describe(source, "node").lower().endswith(".xlsx")
    styles = schema.styles or {}
    return {name: "." if is_sheet and own == "," else own for name, own in styles.items()}


def _check_columns(table: pl.DataFrame, needed: list[str], where: str) -> None:
    columns = set(table.columns)
    for name in filter(_PATTERN_TO_POLARS.fullmatch, table.columns):
        raise InputError(f"The name of column {name!r} in {where} reads as a pattern. Rename it.")
    for name in needed:
        if name not in columns:
            like_a_row = table.columns[:1] == ["column 1"] or any(map(is_number, table.columns))
            hint = " If it has no header, name its columns by position: 'column 1', 'column 2'."
            raise InputError(
                f"{where} has no column {name!r}. {suggest(name, table.columns)}{hint * like_a_row}"
            )


def _check_rows(table: pl.DataFrame, roles: list[str], where: str) -> None:
    if table.is_empty():
        raise InputError(f"{where} has no rows.")
    last = table.row(-1)
    if None in last and re.fullmatch(r"(?i)\s*(grand )?(totals?|sum):?\s*", str(last[0])):
        raise InputError(f"The last row of {where} is a {last[0]!r}, not a node. Remove it.")
    for cells in table:
        name = original_name(cells.name)
        if name != cells.name and name in roles and name in table and not cells.equals(table[name]):
            raise InputError(f"{where} has two different columns named {name!r}. Rename one.")


def _without_absent_roles(schema: Schema, table: pl.DataFrame, notes: Notes) -> Schema:
    """A model's new tables need no label, no sensitive column and no sample weights."""
    if schema.sample_weight and schema.sample_weight not in table.columns:
        lacks = f"The node table has no column {schema.sample_weight!r}"
        notes.add(f"{lacks}, so everyone counts alike.", warn=schema.label in table.columns)
        schema = replace(schema, sample_weight=None)
    if schema.label not in table.columns:
        schema = replace(schema, label=None)
    if lacking := [name for name in schema.sensitive if name not in table.columns]:
        notes.add(
            f"The node table has no column {lacking[0]!r}, so no node's group is known.",
            warn=len(lacking) < len(schema.sensitive),
        )
        schema = replace(schema, sensitive=[], cuts={})
    return schema
