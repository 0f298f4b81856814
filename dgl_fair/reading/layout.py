"""Where a file's table starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .text import MARKED, Line, likely_rows

#: A column of a table without a header, counted from 1.
POSITION = re.compile(r"column (\d+)")
_TELLING_LINES = 20  # the last of the head, which no title is among
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass
class Expected:
    """What the caller knows about a table before reading it, which tells header, title and rows."""

    what: str  #: such as "node", for messages
    names: Sequence[str] = ()  #: columns that the header has
    spellings: Sequence[str] = ()  #: names that a column takes if only its letter case differs
    cells_have_blanks: bool = False  #: as ids may, so that only quoted cells can end at a blank
    whole_numbers: bool = False  #: whether a table of only whole numbers may be read as such

    def has_names(self, cells: list[str]) -> bool:
        """Whether a line is surely the header."""
        wanted = {name.casefold() for name in self.names}
        in_a_row_too = all(map(is_number, wanted)) and not counts_from_zero(cells)
        return wanted <= {cell.casefold() for cell in cells} and not in_a_row_too and bool(wanted)

    def is_row(self, line: Line, width: int) -> bool:
        """Whether a line is surely a row of a table that is usually `width` cells wide."""
        return False

    def is_header(self, cells: list[str]) -> bool:
        """Whether the table's first line is a header, where neither of the above has decided."""
        if any(POSITION.fullmatch(name) for name in self.names):
            return False
        return counts_from_zero(cells) or not all(is_number(cell) for cell in cells if cell)

    def check(self, lines: list[Line], where: str) -> None:
        """Refuse a table without a header whose first lines show it to be something else."""


class Layout(NamedTuple):
    """How a file's lines make a table."""

    start: int  #: the line of the first row
    names: list[str]  #: `column 1` and so on without a header, and none in a file without a table
    has_header: bool
    skipped: list[Line]  #: titles and comments above the table


def find_layout(head: list[Line], expected: Expected) -> Layout:
    """The layout of a file that begins with the lines `head`."""
    lines = [line for line in head if any(line.cells)]
    likely = [lines[place] for place in likely_rows([line.text for line in lines])]
    widths = Counter(len(line.cells) for line in (likely or lines)[::-1][:_TELLING_LINES])
    width = widths.most_common(1)[0][0] if lines else 0

    def starting_at(first: Line, header: list[str] | None) -> Layout:
        above = [line for line in lines if line.number < first.number]
        if header is None:
            return Layout(first.number, [f"column {n + 1}" for n in range(width)], False, above)
        names = _header(header, [line for line in likely if line.number > first.number])
        return Layout(first.number + 1, distinct(names), True, above)

    # A line with the expected names is the header, whatever stands above it, unless a row does.
    for line in lines:
        forms = [line.cells]
        if is_marked(line):  # NumPy writes its header as a comment
            forms = [cells for cells in (line.cells, _without_mark(line)) if len(cells) == width]
        for cells in filter(expected.has_names, forms):
            return starting_at(line, cells)
        if expected.is_row(line, width):
            break
    # Otherwise the table starts at the first line that is a row, or about as wide as the rows.
    for line in lines:
        if expected.is_row(line, width):
            return starting_at(line, None)
        is_filled = width == 1 or any(line.cells[1:])
        if len(line.cells) >= width - 1 and is_filled and line in likely:
            return starting_at(line, line.cells if expected.is_header(line.cells) else None)
    if likely:
        return starting_at(likely[0], likely[0].cells)
    return Layout(len(head) + 1, [], False, lines)


def distinct(names: Iterable[str]) -> list[str]:
    """A name of its own for each column: as pandas calls one without, and Polars a repeated one."""
    found, seen = [], Counter[str]()
    for place, name in enumerate(names):
        name = name or f"Unnamed: {place}"
        found.append(f"{name}_duplicated_{seen[name] - 1}" if seen[name] else name)
        seen[name] += 1
    return found


def original_name(name: str) -> str:
    """The name that a column had before `distinct` told it from an earlier one."""
    return re.sub(r"_duplicated_\d+$", "", name)


def is_unnamed(name: str) -> bool:
    """Whether a column had no name, like the index that pandas or R writes."""
    return re.fullmatch(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?", name) is not None


def is_marked(line: Line) -> bool:
    """Whether a line starts like a comment, or is the fence around text copied from Markdown."""
    return re.match(MARKED, line.cells[0]) is not None


def is_number(cell: str) -> bool:
    """Whether a cell is a plain number, which a column's name seldom is."""
    return _NUMBER.fullmatch(cell) is not None


def counts_from_zero(cells: list[str]) -> bool:
    """Whether these are the names that pandas gives to columns that have none: 0, 1, 2."""
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and filled == [str(place) for place in range(len(filled))]


def _without_mark(line: Line) -> list[str]:
    first = line.cells[0].lstrip("#% ")
    return [first, *line.cells[1:]] if first else line.cells[1:]


def _header(cells: list[str], rows: list[Line]) -> list[str]:
    """The header's names, with an empty one for each column of `rows` that it leaves out."""
    if rows and all(len(row.cells) == len(cells) + 1 for row in rows[:5]):
        # R's write.table starts each row with a name: its number, or distinct text in quotes.
        firsts = [row.cells[0] for row in rows]
        numbered = firsts == [str(number + 1) for number in range(len(rows))]
        quoted = len(set(firsts)) == len(rows) and all(row.text.startswith('"') for row in rows)
        if (numbered or quoted) and any(row.cells[-1] for row in rows):
            return ["", *cells]
    usual = min((len(row.cells) for row in rows), default=0)
    while len(cells) > usual and not cells[-1]:  # a separator at the end of the header alone
        cells = cells[:-1]
    return cells
