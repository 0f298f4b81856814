"""A race, or a grid of them, as a table, as JSON and as a plot."""

from itertools import cycle, groupby
from pathlib import Path
from typing import Any

from rich.table import Table

from ..files import write_json
from .timing import STAGES


def _sides(result: dict[str, Any]) -> dict[str, Any]:
    return {name: result[name] for name in ("ours", "baseline") if name in result}


def _title(result: dict[str, Any]) -> str:
    return f"{result['machine']['processor']}, {result['machine']['threads']} threads"


def _caveats(result: dict[str, Any]) -> list[str]:
    """Where the two sides do not do like work."""
    if "baseline" not in result:
        return []
    caveats = {
        "The baseline runs on the CPU.": result["machine"]["gpu"],
        "Our first hop is exact, and computed while preparing: for like work, pass --first-hop "
        "sampled.": result["ours"]["first_hop"] == "exact",
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def table(result: dict[str, Any]) -> Table:
    """What `race` found, for the terminal."""
    sides, floor = _sides(result), result["ours"]["floor"]
    caption = (
        f"The floor is {floor['step_ms']:.1f} ms, at {floor['gflops']:.0f} GFLOP/s and "
        f"{floor['gigabytes_per_second']:.0f} GB/s. Our gather is part of the forward pass."
    )
    shown = Table("", *sides, title=_title(result), caption=" ".join([caption, *_caveats(result)]))

    def row(title: str, values: Any, form: str) -> None:
        shown.add_row(title, *("" if value is None else format(value, form) for value in values))

    row("Nodes a second", (side["nodes_per_second"] for side in sides.values()), ",.0f")
    row("Step, ms", (side["step_ms"] for side in sides.values()), ".1f")
    for stage in STAGES:
        row(f"  {stage}", (side["stage_ms"].get(stage) for side in sides.values()), ".1f")
    row("Preparing once, s", (side["prepare_seconds"] for side in sides.values()), ".1f")
    row("Times the floor", (side["step_ms"] / floor["step_ms"] for side in sides.values()), ".1f")
    row(
        "Peak memory beyond the graph, MB",
        (s["peak_bytes"] and s["peak_bytes"] / 1e6 for s in sides.values()),
        ".0f",
    )
    if errors := result.get("baseline", {}).get("gradient_errors"):
        row(f"Gradient error (baseline: {result['baseline']['transport']})", errors.values(), ".2%")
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


def grid_table(results: list[dict[str, Any]]) -> Table:
    """Races that differ in their fanout or their batch size, a row each."""
    first = results[0]
    columns = [f"{side.capitalize()}, ms" for side in _sides(first)]
    shown = Table(
        "Fanout",
        "Batch",
        "Nodes a second",
        *columns,
        *["Speed-up"] * ("speedup" in first),
        title=_title(first),
        caption=" ".join(_caveats(first)),
    )
    for result in results:
        shown.add_row(
            str(result["options"]["fanout"]),
            f"{result['options']['batch_size']:,}",
            f"{result['ours']['nodes_per_second']:,.0f}",
            *(f"{side['step_ms']:.1f}" for side in _sides(result).values()),
            *([f"{result['speedup']:.1f}"] if "speedup" in result else []),
        )
    return shown


def save_grid(results: list[dict[str, Any]], folder: Path) -> None:
    """Write `bench.json`, with the `races` in a list, and `bench.png`."""
    from ..audit.plots import COLORS, drawing

    write_json(folder / "bench.json", {"races": results})
    by_fanout = groupby(results, key=lambda result: result["options"]["fanout"])
    with drawing(folder / "bench.png", 1, 1, (7.5, 4)) as ((axes,),):
        for color, (fanout, [*races]) in zip(cycle(COLORS), by_fanout):
            races.sort(key=lambda race: race["options"]["batch_size"])
            sizes = [race["options"]["batch_size"] for race in races]
            for side, style in zip(_sides(races[0]), ("o-", "o:"), strict=False):
                rates = [race[side]["nodes_per_second"] for race in races]
                axes.semilogx(sizes, rates, style, color=color, label=f"{side}, fanout {fanout}")
        axes.set_xticks(sizes, map(str, sizes))
        axes.minorticks_off()
        axes.set(xlabel="Batch size", ylabel="Nodes a second", title=_title(results[0]))
        axes.set_ylim(bottom=0)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
