"""A race as a table, as JSON and as a plot."""

from pathlib import Path
from typing import Any

from rich.table import Table

from ..files import write_json
from .timing import STAGES


def _sides(result: dict[str, Any]) -> dict[str, Any]:
    return {name: result[name] for name in ("ours", "baseline") if name in result}


def table(result: dict[str, Any]) -> Table:
    """What `race` found, for the terminal."""
    sides, floor, machine = _sides(result), result["ours"]["floor"], result["machine"]
    caption = (
        f"The floor is {floor['step_ms']:.1f} ms, at {floor['gflops']:.0f} GFLOP/s and "
        f"{floor['gigabytes_per_second']:.0f} GB/s. Our gather is part of the forward pass."
    )
    if machine["gpu"] and "baseline" in sides:
        caption += " The baseline runs on the CPU."
    shown = Table(
        "", *sides, title=f"{machine['processor']}, {machine['threads']} threads", caption=caption
    )

    def row(title: str, values: Any, form: str) -> None:
        shown.add_row(title, *("" if value is None else format(value, form) for value in values))

    row("Nodes a second", (side["nodes_per_second"] for side in sides.values()), ",.0f")
    row("Step, ms", (side["step_ms"] for side in sides.values()), ".1f")
    for stage in STAGES:
        row(f"  {stage}", (side["stage_ms"].get(stage) for side in sides.values()), ".1f")
    row("Times the floor", (side["step_ms"] / floor["step_ms"] for side in sides.values()), ".1f")
    row(
        "Peak memory beyond the graph, MB",
        (s["peak_bytes"] and s["peak_bytes"] / 1e6 for s in sides.values()),
        ".0f",
    )
    if errors := result.get("baseline", {}).get("gradient_errors"):
        row(f"Gradient error (baseline: {result['baseline']['transport']})", errors.values(), ".1%")
    if "speedup" in result:
        row("Speed-up", [result["speedup"]], ".1f")
    return shown


def save(result: dict[str, Any], folder: Path) -> None:
    """Write `bench.json` and `bench.png`."""
    from ..audit.plots import drawing

    write_json(folder / "bench.json", result)
    sides, left = _sides(result), [0.0, 0.0]
    with drawing(folder / "bench.png", 1, 1, (7.5, 2.6)) as ((axes,),):
        for stage in STAGES:
            widths = [side["stage_ms"].get(stage, 0) for side in sides.values()]
            axes.barh(list(sides), widths, 0.6, left=left[: len(sides)], label=stage)
            left = [start + width for start, width in zip(left, widths, strict=False)]
        axes.axvline(result["ours"]["floor"]["step_ms"], color="k", linestyle=":", label="floor")
        axes.set(xlabel="Milliseconds a step", title=result["machine"]["processor"])
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
