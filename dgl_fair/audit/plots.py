"""The report's plots, as images to embed."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..files import atomic

#: The browser sets the text, so any script shows, and a `$` in a name is not mathematics.
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dgl-fair",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def drawing(
    path: Path, rows: int, columns: int, size: tuple[float, float], **shared: Any
) -> Iterator[Any]:
    """A grid of axes of this size each, which is then saved as an image."""
    with matplotlib.rc_context(STYLE), atomic(path) as scratch:
        figure = Figure((columns * size[0], rows * size[1]), dpi=90, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **shared)
        figure.savefig(scratch)


def report_plots(report: dict[str, Any]) -> dict[str, str]:
    """A `data:` address for each plot that the report has the figures for."""
    groups = report["by_group"]
    layers = report["layers"] and report["layers"][0]["linear_auroc"] is not None
    plots = {
        "rates": groups and _image(_rates, report, max(2.2, 1.2 + 0.35 * len(groups))),
        "calibration": report["calibration"]["scores"] and _image(_calibration, report),
        "leakage": layers and _image(_leakage, report),
    }
    return {name: image for name, image in plots.items() if image}


def _image(draw: Callable[[Axes, Any], None], report: dict[str, Any], height: float = 3.2) -> str:
    with matplotlib.rc_context(STYLE):
        figure, svg = Figure((5.2, height)), io.BytesIO()
        draw(figure.subplots(), report)
        figure.subplots_adjust(left=0.24, right=0.96, top=1 - 0.4 / height, bottom=0.55 / height)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _short(name: Any) -> str:
    return str(name) if len(str(name)) <= 15 else f"{str(name)[:14]}…"


def _rates(axes: Axes, report: dict[str, Any]) -> None:
    groups, classes = report["by_group"], report["about"]["classes"]
    rates = 100 * np.array([group["class_rates"] for group in groups.values()])
    places = np.arange(len(groups))
    if len(classes) == 2:
        ends = 100 * np.array([g["intervals"]["positive_rate"] for g in groups.values()], float)
        axes.barh(places, rates[:, 1], 0.6, xerr=np.abs(ends - rates[:, 1:]).T, capsize=3)
        axes.set_xlabel(f"Predicted {_short(classes[1])}, % (with 95% interval)")
    else:
        for k, name in enumerate(classes):
            axes.barh(places, rates[:, k], 0.6, left=rates[:, :k].sum(1), label=_short(name))
        axes.set_xlabel("Predicted class, %")
        if len(classes) <= 5:
            axes.legend(ncols=5, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small")
    axes.set_yticks(places, [_short(name) for name in groups])
    axes.set_xlim(0, 100)
    axes.invert_yaxis()


def _calibration(axes: Axes, report: dict[str, Any]) -> None:
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
    curves = {name: group["calibration"] for name, group in report["by_group"].items()}
    for name, curve in (curves if 0 < len(curves) <= 6 else {"all": report["calibration"]}).items():
        axes.plot(curve["scores"], curve["outcomes"], marker="o", ms=3, label=f" {_short(name)}")
    axes.set(xlabel="Score", ylabel="How often it came true")
    axes.legend()


def _leakage(axes: Axes, report: dict[str, Any]) -> None:
    places = np.arange(len(report["layers"]))
    for shift, kind, label in ((-0.18, "linear", "linear"), (0.18, "nonlinear", "non-linear")):
        values = [100 * layer[f"{kind}_auroc"] for layer in report["layers"]]
        axes.bar(places + shift, np.subtract(values, 50), 0.34, bottom=50, label=f"{label} probe")
    axes.axhline(50, color="0.3", linewidth=1)
    axes.set_xticks(places, [layer["layer"] for layer in report["layers"]])
    axes.set(ylim=(45, 100), ylabel="AUROC for the group, %")
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
