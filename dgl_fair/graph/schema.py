"""What a graph's columns mean. It is saved with a model, so that new tables are read alike."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

MAX_NODES = 2**31 - 1
MAX_CLASSES = 100
MAX_GROUPS = 64
MAX_COLUMNS = 20_000
MAX_INPUTS = 50_000  #: columns, once each category has its own
MAX_LINE = 1 << 20
#: No model or report holds a figure that rests on fewer people than this.
FEWEST_PEOPLE = 5

TRAIN, VALIDATION, TEST = range(3)
ROLES = ("train", "validation", "test")


class EdgeTable(TypedDict):
    """How an edge table was read. All tables that name one kind of thing are one."""

    name: str | None  #: its file's, without folders and suffixes; a frame has none
    ends: list[str]  #: the two columns that hold people, if it links people and has a header
    via: str | None  #: the column of things, if it links people to things
    weight: str | None  #: the column of weights, if it has one


@dataclass(frozen=True)
class Schema:
    """How a graph's tables were read. Equal schemas mean the same, however the files spelt it."""

    id: str | None = None
    label: str | None = None
    sensitive: list[str] = field(default_factory=list)
    #: The label's values. Of two, the positive one is last.
    classes: list[Any] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    #: With several sensitive columns, each group's value in each of them, as its name shows them.
    group_values: list[list[str]] = field(default_factory=list)
    #: Each feature column's kind: `number`, `boolean`, `date` or `category`.
    features: dict[str, str] = field(default_factory=dict)
    #: Label values that mean "no label".
    unlabeled: list[str] = field(default_factory=list)
    #: Columns whose every non-empty cell is a value, even `NA`.
    categorical: list[str] = field(default_factory=list)
    #: Where a numeric sensitive column is cut into groups.
    cuts: dict[str, list[float]] = field(default_factory=dict)
    directed: bool = False
    #: The threshold that makes edges from the rows, where there is no edge table.
    similarity: float | None = None
    #: The rows of the table that those edges were first made from.
    similarity_rows: int | None = None
    #: The length of each column of lists, whose places are the features `name[0]`, `name[1]`, …
    vectors: dict[str, int] = field(default_factory=dict)
    #: Whether edges to ids that the node table lacks are refused, or skipped.
    absent: str = "refuse"
    #: The names under which edge tables hold weights, things and times.
    weight: list[str] = field(default_factory=list)
    via: list[str] = field(default_factory=list)
    time: list[str] = field(default_factory=list)
    #: Whether the times are a `date` or a `number`, where some table has them.
    time_kind: str | None = None
    #: The node table's column that says how much each person counts.
    sample_weight: str | None = None
    #: One for each of `Graph.links`.
    tables: list[EdgeTable] = field(default_factory=list, compare=False)
    #: Columns that were left out on request.
    dropped: list[str] = field(default_factory=list, compare=False)
    #: The columns that held the ends of the edges, a pair for each kind of edge table.
    source: list[str] = field(default_factory=list, compare=False)
    target: list[str] = field(default_factory=list, compare=False)
    #: Each column's decimal mark (`.` or `,`) or date order (`day first` or `month first`).
    #: Format version 1 has `None`, and its columns are each read on their own.
    styles: dict[str, str] | None = field(default=None, compare=False)

    @property
    def vector_places(self) -> dict[str, str]:
        """For each feature that is a place in a column of lists, that column."""
        return {f"{name}[{at}]": name for name, size in self.vectors.items() for at in range(size)}

    @property
    def attributes(self) -> dict[str, list[str]]:
        """For each sensitive column, the value that each group has in it."""
        if len(self.sensitive) < 2:
            return dict.fromkeys(self.sensitive, self.groups)
        # A group's name joins its values, and is all that format version 1 kept.
        known = {" & ".join(own): own for own in self.group_values}
        values = [known.get(g) or g.split(" & ", len(self.sensitive) - 1) for g in self.groups]
        return {name: [own[place] for own in values] for place, name in enumerate(self.sensitive)}
