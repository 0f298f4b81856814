"""A report as one HTML file that needs nothing else."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from .formatting import HEADLINES, percent, span
from .plots import report_plots
from .verdict import sentence


def render(content: dict[str, Any], warnings: list[str]) -> str:
    return _template().render(
        r=content,
        sentence=sentence(content["verdict"]),
        warnings=warnings,
        headlines=HEADLINES,
        plots=report_plots(content),
    )


@cache
def _template() -> Template:
    loader = PackageLoader("dgl_fair.audit", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters.update(percent=percent, span=span)
    return environment.get_template("page.html")
