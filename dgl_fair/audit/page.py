"""A report as one HTML file that needs nothing else."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from ..graph.schema import FEWEST_PEOPLE
from . import wording
from .formatting import column_mean, number, percent, span
from .plots import COLORS, calibration_plot


def render(content: dict[str, Any]) -> str:
    """The page for a report's content."""
    curves = _calibration_curves(content)
    return _template().render(
        report=content,
        words=wording,
        fewest=FEWEST_PEOPLE,
        curves=curves,
        colors=COLORS,
        calibration_plot=calibration_plot([curve for _, curve in curves]) if curves else None,
    )


def _calibration_curves(content: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Each group's name and curve, the furthest off first; everyone's if no group has one."""
    curves = [(name, group["calibration"]) for name, group in content["by_group"].items()]
    for candidates in (curves, [("Everyone", content["calibration"])]):
        if drawn := [(name, curve) for name, curve in candidates if curve["scores"]]:
            return sorted(drawn, key=lambda pair: -pair[1]["error"])
    return []


@cache
def _template() -> Template:
    loader = PackageLoader("dgl_fair.audit", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters.update(percent=percent, span=span, number=number, thousands="{:,}".format)
    environment.filters.update(column_mean=column_mean)
    return environment.get_template("page.html")
