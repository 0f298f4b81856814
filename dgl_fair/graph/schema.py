"""What a graph's columns mean. It is saved with a model, so that new tables are read alike."""

from dataclasses import dataclass, field
from typing import Any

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


@dataclass(frozen=True)
class Schema:
    id: str | None = None
    label: str | None = None
    sensitive: list[str] = field(default_factory=list)
    #: The label's values. Of two, the positive one is last.
    classes: list[Any] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    #: With several sensitive columns, each group's value in each of them.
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

    @property
    def attributes(self) -> dict[str, list[str]]:
        """For each sensitive column, the value that each group has in it."""
        if len(self.sensitive) < 2:
            return dict.fromkeys(self.sensitive, self.groups)
        # Format version 1 kept only the groups' names, which join their values.
        values = self.group_values or [
            name.split(" & ", len(self.sensitive) - 1) for name in self.groups
        ]
        return {name: [own[place] for own in values] for place, name in enumerate(self.sensitive)}
