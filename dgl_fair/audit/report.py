"""The result of an audit: figures, a table for the terminal, and a page."""

import html
import io
import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from ..files import PathLike, write_bytes
from . import wording
from .formatting import HEADLINES, percent, span
from .verdict import BREACHES, NO_BUDGET

_OF_A_GROUP = {
    "positive_rate": "Positive rate",
    "selection_ratio": "Ratio to the highest",
    "true_positive_rate": "True positive rate",
    "auroc": "AUROC",
}


class Report:
    """Evidence about one model on one graph. `report["auroc"]` reads one figure, as a fraction."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._content: dict[str, Any] = _as_json(content)

    def __getitem__(self, name: str) -> Any:
        return self._content[name]

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON would hold it. What is undefined is `None`."""
        return deepcopy(self._content)

    def to_html(self, path: PathLike) -> None:
        """Write one self-contained page to `path`."""
        from .page import render

        write_bytes(path, render(self._content).encode())

    @property
    def breached(self) -> bool:
        """Whether the budget is shown not to hold, or the answers are of no use."""
        return self["verdict"]["status"] in BREACHES

    @property
    def verdict(self) -> str:
        """The verdict in words: what was measured against the budget, and how sure that is."""
        result = self["verdict"]
        status = result["status"]
        if alarm := wording.alarm(self._content):
            return f"{status.capitalize()}. {alarm}"
        start = status.capitalize() if status == NO_BUDGET else f"Budget: {status}"
        return f"{start}. {wording.measured(result)} {wording.certainty(result)}".rstrip()

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before relying on the figures, the gravest first."""
        return wording.warnings(self._content)

    def __rich__(self) -> Group:
        figures = _table("", "%", "95% interval", title=f"{self['nodes']:,} nodes")
        for name, title in HEADLINES.items():
            if self[name] is not None or self["about"]["model_sha256"]:
                figures.add_row(title, percent(self[name]), span(self["intervals"].get(name)))
        groups = _table("Group", "Nodes", *_OF_A_GROUP.values())
        for name, row in self["by_group"].items():
            cells = (percent(row[key]) for key in _OF_A_GROUP)
            groups.add_row(Text(name), f"{row['nodes']:,}", *cells)
        verdicts = _table("By", "Gap", "95% interval", "Ratio", "95% interval", "Budget")
        for name, row in wording.parts(self["verdict"]):
            gap = percent(row["gap"]), span(row["interval"])
            ratio = percent(row["ratio"]), span(row["ratio_interval"])
            verdicts.add_row(Text(name), *gap, *ratio, row["status"])
        plain = self["references"].get("plain")
        lines = [
            self.verdict,
            wording.cost(self, plain) if plain else wording.other_gaps(self._content),
            *(f"Note: {warning}" for warning in self.warnings),
        ]
        tables = (table for table in (figures, groups, verdicts) if table.row_count)
        return Group(*tables, *(Text(line) for line in lines if line))

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=88, force_jupyter=False, color_system=None).print(self)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        from .page import render

        page = html.escape(render(self._content))
        return f'<iframe srcdoc="{page}" style="width:100%;height:48rem;border:0"></iframe>'


def side_by_side(reports: Mapping[str, Report]) -> Group:
    """The headline figures of named reports; given `plain` and `fair`, also what fairness cost."""
    table = _table("%", *reports)
    for name, title in HEADLINES.items():
        if any(report[name] is not None for report in reports.values()):
            table.add_row(title, *(percent(report[name]) for report in reports.values()))
    if {"plain", "fair"} <= reports.keys():
        return Group(table, Text(wording.cost(reports["fair"], reports["plain"])))
    return Group(table)


def _table(*titles: str, title: str | None = None) -> Table:
    table = Table(*titles, title=title)
    table.columns[0].overflow = "fold"
    for column in table.columns[1:]:
        column.justify = "right"
    return table


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
