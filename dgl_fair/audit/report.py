"""The result of `evaluate`: figures, a table for the terminal, and a page."""

import html
import io
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from ..encoding.profile import LARGE_RISE, LARGE_SHIFT
from ..files import PathLike, write_bytes
from .formatting import HEADLINES, percent, span
from .verdict import NOT_MET, ONE_CLASS, sentence


class Report:
    """Evidence about one model on one graph. `report["auroc"]` reads one figure, as a fraction."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._content = content

    def __getitem__(self, name: str) -> Any:
        return self._content[name]

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON would hold it. What is undefined is `None`."""
        return deepcopy(self._content)

    def to_html(self, path: PathLike) -> None:
        """Write one self-contained page."""
        from .page import render

        write_bytes(path, render(self._content, self.warnings).encode())

    @property
    def breached(self) -> bool:
        """Whether the budget is shown not to hold, or the model predicts one class."""
        return self["verdict"]["status"] in (NOT_MET, ONE_CLASS)

    @property
    def verdict(self) -> str:
        status = self["verdict"]["status"]
        start = status.capitalize() if status in ("no budget", ONE_CLASS) else f"Budget: {status}"
        return f"{start}. {sentence(self['verdict'])}"

    @property
    def warnings(self) -> list[str]:
        found = [
            f"{row['input']} alone gives the label away (AUROC {percent(row['auroc'])}). If it is "
            "recorded after the outcome, drop it: the accuracy here will not hold in use."
            for row in self["label_leaks"][:3]
        ]
        drift = self["drift"]
        found += [
            f"The {name} have shifted since training: their mean went from "
            f"{drift[name]['training']:.3g} to {drift[name]['now']:.3g}."
            for name in ("degrees", "scores")
            if drift[name]["index"] > LARGE_SHIFT
        ]
        found += [
            f"{percent(row['now'])}% of the cells of {row['column']} are {row['cells']}, against "
            f"{percent(row['training'])}% in training."
            for row in drift["columns"]
            if row["now"] - row["training"] > LARGE_RISE + 1 / self["nodes"] ** 0.5
        ]
        if self["unknown_group"]:
            found.append(
                f"{self['unknown_group']:,} nodes have no known group, and count in no gap."
            )
        if self["about"]["graph_sha256"] == self["about"]["training_graph_sha256"]:
            found.append(
                "This is the graph that the model was trained on, so the figures flatter it."
            )
        return found

    def __rich__(self) -> Group:
        table = Table("", "%", "95% interval", title=f"{self['nodes']:,} nodes")
        for name, title in HEADLINES.items():
            table.add_row(title, percent(self[name]), span(self["intervals"].get(name)))
        groups = Table("Group", "Nodes", "Positive rate", "True positive rate", "AUROC")
        for name, row in self["by_group"].items():
            cells = (percent(row[key]) for key in ("positive_rate", "true_positive_rate", "auroc"))
            groups.add_row(Text(name), f"{row['nodes']:,}", *cells)
        for column in (*table.columns[1:], *groups.columns[1:]):
            column.justify = "right"
        lines = [Text(self.verdict), *(Text(f"Note: {warning}") for warning in self.warnings)]
        return Group(table, *[groups] * bool(self["by_group"]), *lines)

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=88, force_jupyter=False, color_system=None).print(self)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        from .page import render

        page = html.escape(render(self._content, self.warnings))
        return f'<iframe srcdoc="{page}" style="width:100%;height:48rem;border:0"></iframe>'


def side_by_side(reports: Mapping[str, Report]) -> Table:
    table = Table("%", *reports)
    for name, title in HEADLINES.items():
        if any(report[name] is not None for report in reports.values()):
            table.add_row(title, *(percent(report[name]) for report in reports.values()))
    for column in table.columns[1:]:
        column.justify = "right"
    return table
