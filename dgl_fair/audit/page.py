"""A report as one HTML file that needs nothing else."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from .plots import report_plots
from .report import HEADLINES, Report, percent, span
from .verdict import sentence


def render(report: Report) -> str:
    content = report.to_dict()
    return _template().render(
        r=content,
        sentence=sentence(content["verdict"]),
        warnings=report.warnings,
        headlines=HEADLINES,
        plots=report_plots(content),
    )


@cache
def _template() -> Template:
    loader = PackageLoader("dgl_fair.audit", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters.update(percent=percent, span=span)
    return environment.get_template("page.html")
