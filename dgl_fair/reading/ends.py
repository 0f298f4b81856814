"""Which line of an edge file is its header, and which two columns are the ends of the edges."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import polars as pl

from ..errors import InputError
from ..graph.ids import Index, whole_numbers
from .layout import POSITION, Expected, counts_from_zero, is_marked, is_number, is_unnamed
from .notes import Notes
from .tables import Chunk
from .text import PROSE, Line

# Matched against a name's letters and digits, so `source_id`, `:START_ID` and `~from` are here.
# A bare `start` or `end` is not, since those are as often times.
_NODE = "(node|vertex)?(id|idx|index)?"
_USUAL_SOURCE = re.compile(rf"{_NODE}(source|src|from){_NODE}|start(node|id|nodeid)|(node|id)1")
_USUAL_TARGET = re.compile(
    rf"{_NODE}(target|tgt|dst|dest|destination|to){_NODE}|end(node|id|nodeid)|(node|id)2"
)
_SAMPLE = 1000  # rows that tell what a column holds
_SAMPLED_COLUMNS = 50
_FEW_VALUES = 32  # as a type, a rating or a year has
_FLAGS = "Name the two ends with --source and --target, by name or by position from 1."


@dataclass(kw_only=True)
class ExpectedEdges(Expected):
    """An edge table between the nodes of `index`, whose ends may have been named."""

    what: str = "edge"
    index: Index
    sources: Sequence[str] = ()
    targets: Sequence[str] = ()
    #: Whether the user has just given those, so that a table must have them. A model's need not.
    required: bool = False
    #: The names that the columns of things, weights and times may have.
    via: Sequence[str] = ()
    weight: Sequence[str] = ()
    time: Sequence[str] = ()
    #: And those under which a model's tables of things held their people.
    owners: Sequence[str] = ()
    _shapes: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.whole_numbers = self.index.numeric and not self.via  # the thing 007 is not 7
        self.cells_have_blanks = self.index.has_blanks()
        self._shapes = set(map(_shape, self.index.ids.head(_SAMPLE).cast(pl.String)))

    def has_names(self, cells: list[str]) -> bool:
        if counts_from_zero(cells):  # as pandas names columns, but also the commonest first edge
            return not cells[0] or "0" in (*self.sources, *self.targets) or not self._known("0")[0]
        words = [cell for cell in cells if not is_number(cell)]
        named = {name.casefold() for name in (*self.via, *self.weight, *self.time)}
        if len(words) > 1 and named & {word.casefold() for word in words}:
            return not self._known(*words).any()
        return bool(_pairs(words, self.sources, self.targets) or _usual_pairs(words))

    def is_row(self, line: Line, width: int) -> bool:
        by_any_separator = re.split(r"[\s,;|]+", line.text.strip())
        for first_two in (line.cells[:2], by_any_separator[:2]):
            if len(first_two) == 2 and self._known(*first_two).all():
                return True
        if len(line.cells) != width or re.match(PROSE, line.cells[0]):
            return False
        return bool(self._known(*line.cells).any())

    def is_header(self, cells: list[str]) -> bool:
        """An edge to absent nodes is no header: its cells are numbers, or are spelt as ids are."""
        like_ids = (is_number(c) or ("0" in _shape(c) and _shape(c) in self._shapes) for c in cells)
        return not any(like_ids) and not self._known(*cells).any()

    def check(self, lines: list[Line], where: str) -> None:
        rows = [[cell for cell in line.cells if cell] for line in lines if not is_marked(line)]
        if not rows or (self.required and self.sources):
            return
        if len({*map(len, rows)}) > 2 and all(self._known(*row).all() for row in rows):
            raise InputError(
                f"{where} looks like an adjacency list, with all of a node's neighbours on one "
                f"line. Save it with one line for each edge. If it has that already: {_FLAGS}"
            )
        if counts_from_zero(rows[0]) and len(rows) > 2 and not _could_start(rows):
            raise InputError(
                f"The first row of {where}, {lines[0].text!r}, may be a header as pandas writes "
                "it, or an edge. For a header pass --source 0 --target 1, and for an edge "
                "--source 'column 1' --target 'column 2'."
            )

    def _known(self, *cells: str) -> np.ndarray:
        return self.index(pl.Series(cells, dtype=pl.String)) >= 0


def named_columns(names: Sequence[str], columns: list[str]) -> dict[str, str]:
    """For each name or position that a table has, its column, in any letter case."""
    spelled = {name.casefold(): name for name in columns} | {name: name for name in columns}
    found = {n: spelled.get(n) or spelled.get(_at(n, columns).casefold()) for n in names}
    return {name: column for name, column in found.items() if column}


def stated_ends(columns: list[str], expected: ExpectedEdges) -> tuple[str, str] | None:
    """The two of these columns whose names say that they are the ends."""
    pairs = _pairs(columns, expected.sources, expected.targets) or _usual_pairs(columns)
    return pairs[0] if len(pairs) == 1 else None


def find_owner(chunk: Chunk, columns: list[str], expected: ExpectedEdges) -> str:
    """Which of these columns holds the people, in a table that links them to things."""
    columns, index = [name for name in columns if not is_unnamed(name)], expected.index
    for names in (expected.sources, expected.targets, expected.owners, [index.ids.name]):
        named = {*named_columns(names, chunk.table.columns).values()} & {*columns}
        if len(named) == 1:
            return named.pop()
    sample = chunk.table.gather_every(max(len(chunk.table) // _SAMPLE, 1))
    candidates = [name for name in columns if _known_share(sample[name], index) > 0]
    if len(columns) == 1 or len(candidates) == 1:
        return (candidates or columns)[0]
    found = f"Node ids are in {_some(candidates)}" if candidates else "None holds node ids"
    raise InputError(
        f"Cannot tell which column of {chunk.where} holds the people who have the things. {found}. "
        "Name it with --source."
    )


def find_ends(
    chunk: Chunk, columns: list[str], expected: ExpectedEdges, notes: Notes
) -> tuple[str, str]:
    """The source's and the target's, of these `columns` of a table that starts with `chunk`."""
    if ends := _named_ends(chunk, expected):
        return ends
    names = [name for name in columns if not is_unnamed(name)]
    if len(names) < 2:
        raise InputError(
            f"{chunk.where} needs two columns of node ids, with a comma, semicolon, tab, bar or "
            f"blank between them, but has only {names}."
        )
    if len(usual := _usual_pairs(names)) == 1:
        return usual[0]
    ends = (names[0], names[1]) if len(names) == 2 else _by_content(chunk, names, expected.index)
    if len(names) > 2 or (chunk.is_text and chunk.has_header):
        rest = "; its other columns are left out" * (len(names) > 2)
        notes.add(f"The edges of {chunk.where} run from {ends[0]!r} to {ends[1]!r}{rest}.")
    return ends


def _named_ends(chunk: Chunk, expected: ExpectedEdges) -> tuple[str, str] | None:
    columns = chunk.table.columns
    given = expected.sources, expected.targets
    pairs = _pairs(columns, *given)
    if not pairs and expected.required:
        pairs = _pairs(columns, *([_at(name, columns) for name in names] for names in given))
    if len(pairs) > 1 and expected.required:
        raise InputError(
            f"{chunk.where} has more than one of the pairs of ends that --source and --target "
            f"name: {pairs}. Rename a column, or name one pair."
        )
    if not pairs and expected.required:
        raise InputError(
            f"{chunk.where} has no two columns that --source {[*given[0]]} and --target "
            f"{[*given[1]]} name. Its columns are {_some(columns)}, and positions count from 1. "
            "Repeat the flags for tables that differ, and name a column of things with --via."
        )
    return pairs[0] if len(pairs) == 1 else None


def _by_content(chunk: Chunk, names: list[str], index: Index) -> tuple[str, str]:
    """Without a header the first two columns, and with one the only two that could be ends."""
    rows = chunk.take(~chunk.starts(rf"{PROSE}|^$")).table if chunk.is_text else chunk.table
    rows = rows if len(rows) else chunk.table
    sample = rows.gather_every(max(len(rows) // _SAMPLE, 1))
    _refuse_wide(chunk, sample[names[:_SAMPLED_COLUMNS]], len(rows), len(names), index)
    candidates = [name for name in names if _known_share(sample[name], index) > 0]
    ends = candidates if chunk.has_header else names[:2]
    # With a header, a column of absent nodes may be an end too.
    others = [n for n in (names if chunk.has_header else candidates) if n not in ends]
    if len(ends) == 2 and not any(_is_doubtful(sample, end, others, index) for end in ends):
        return ends[0], ends[1]
    found = f"Node ids are in {_some(candidates)}" if candidates else "None holds node ids"
    hint = "" if index.ids.name else " Without --id, a node's id is its row number from 0."
    raise InputError(
        f"Cannot tell which columns of {chunk.where} are the ends of the edges. {found}. "
        f"{_FLAGS}{hint}"
    )


def _refuse_wide(chunk: Chunk, sample: pl.DataFrame, height: int, width: int, index: Index) -> None:
    """A table as wide as it is long is no edge list if it spans the nodes, or holds only ids."""
    count = len(index.ids)
    # One more row may be a header of numbers. Three columns are as often two ends and a weight.
    if not (1 < height <= width + 1 if width > 3 else height == 2 or height == count == 3):
        return
    shares = np.array([_known_share(cells, index) for cells in sample])
    if chunk.has_header and np.count_nonzero(shares) == 2:
        return
    if width >= count or shares.mean() > 0.8:
        is_matrix = height > 3 or height == count
        kind = "an adjacency matrix" if is_matrix else "a 2 × E table, with an edge in each column"
        raise InputError(
            f"{chunk.where} looks like {kind}. Save it with one row for each edge, in two "
            f"columns source and target. If it has a row for each edge already: {_FLAGS}"
        )


def _is_doubtful(sample: pl.DataFrame, end: str, others: list[str], index: Index) -> bool:
    """Whether `end` may be a counter or a type whose values are ids by chance."""
    others = [name for name in others if _could_hold_ids(sample[name], any_text=True)]
    if not index.numeric or not others:
        return False
    values = sample[end].n_unique()
    if values <= _FEW_VALUES and any(sample[name].n_unique() > 3 * values for name in others):
        return True
    steps = whole_numbers(sample[end]).diff().drop_nulls()
    is_counter = len(steps) > 3 and steps.n_unique() == 1 and steps[0] > 0
    return is_counter and any(_known_share(sample[name], index) > 0.5 for name in others)


def _could_hold_ids(cells: pl.Series, *, any_text: bool) -> bool:
    """Whether a column is whole numbers or, with `any_text`, text that is no number or date."""
    if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)):
        return False
    text = cells.cast(pl.String).drop_nulls()
    if any_text and not text.str.contains(r"^\s*[-+]?\d*[-./,]\d").any():
        return True
    return whole_numbers(text).count() > 0.9 * len(text)


def _known_share(cells: pl.Series, index: Index) -> float:
    """The share of cells that name a node, or 0 for a column that cannot hold ids."""
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    if not (is_text and not index.numeric) and not _could_hold_ids(cells, any_text=False):
        return 0.0
    return float((index(cells) >= 0).mean())


def _could_start(rows: list[list[str]]) -> bool:
    """Whether `0 1` is where these edges would start: they are sorted, or go on from that edge."""
    columns = ([row[place] for row in rows if len(row) > 1] for place in (0, 1))
    is_sorted = any(whole_numbers(pl.Series(cells)).drop_nulls().is_sorted() for cells in columns)
    return is_sorted or all({"0", "1", "2"} & set(row[:2]) for row in rows[1:3])


def _pairs(
    columns: Sequence[str], sources: Sequence[str], targets: Sequence[str]
) -> list[tuple[str, str]]:
    """The pairs of these names among `columns`, in any letter case. Names given together win."""
    spelled = {name.casefold(): name for name in columns} | {name: name for name in columns}

    def present(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        found = ([spelled.get(n) or spelled.get(n.casefold()) for n in pair] for pair in pairs)
        return list(dict.fromkeys((a, b) for a, b in found if a and b and a != b))

    return present(zip(sources, targets, strict=False)) or present(product(sources, targets))


def _usual_pairs(columns: Sequence[str]) -> list[tuple[str, str]]:
    keys = {name: re.sub(r"\(.*\)|[\W_]", "", name.lower()) for name in columns}
    sources, targets = (
        [name for name, key in keys.items() if usual.fullmatch(key)]
        for usual in (_USUAL_SOURCE, _USUAL_TARGET)
    )
    return list(product(sources, targets))


def _at(name: str, columns: list[str]) -> str:
    """The column at the position `3` or `column 3`. Any other name is returned as it is."""
    position = POSITION.fullmatch(name) or POSITION.fullmatch(f"column {name}")
    in_range = position and name not in columns and 1 <= int(position[1]) <= len(columns)
    return columns[int(position[1]) - 1] if position and in_range else name


def _shape(cell: str) -> str:
    return re.sub(r"\d", "0", cell)


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + f" and {len(names) - 8:,} more" * (len(names) > 8)
