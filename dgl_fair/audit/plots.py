"""The style of every plot, and the report's calibration curves."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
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
#: Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


@contextmanager
def drawing(
    path: Path, rows: int, columns: int, size: tuple[float, float], **shared: Any
) -> Iterator[Any]:
    """A grid of axes of this size each, which is then saved as an image."""
    with matplotlib.rc_context(STYLE), atomic(path) as scratch:
        figure = Figure((columns * size[0], rows * size[1]), dpi=90, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **shared)
        figure.savefig(scratch)


def calibration_plot(curves: list[dict[str, Any]]) -> str:
    """Calibration curves in the order of `COLORS`, as a `data:` address.

    The page names them, since a browser wraps a long name where a legend would cut it off.
    """
    with matplotlib.rc_context(STYLE):
        figure, svg = Figure((4.4, 3.6)), io.BytesIO()
        axes = figure.subplots()
        axes.plot([0, 100], [0, 100], color="0.7", linestyle="--")
        for curve, color in zip(curves, COLORS, strict=False):
            said, seen = (100 * np.array(curve[name]) for name in ("scores", "outcomes"))
            axes.plot(said, seen, color=color, marker="o", markersize=3)
        axes.set(xlabel="Score, %", ylabel="How often it came true, %")
        figure.subplots_adjust(left=0.15, right=0.97, top=0.97, bottom=0.15)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
