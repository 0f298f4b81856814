"""The experiments' plots."""

from pathlib import Path

import polars as pl

from ..audit.plots import drawing

_NAMES = {"auroc": "AUROC", "f1": "F1", "ddp": "DDP", "acc_s": "ACC_s"}


def _title(column: str) -> str:
    return f"{_NAMES.get(column, column.replace('_', ' ').capitalize())}, %"


def plot_frontier(summary: pl.DataFrame, gap: str, path: Path) -> None:
    measured = summary.drop_nulls([gap, "auroc"])
    points = measured.with_columns(
        pl.col(gap, "auroc", f"{gap}_std", "auroc_std").fill_null(0) * 100
    )
    with drawing(path, 1, 1, (6, 4)) as ((axes,),):
        axes.plot(*points.filter("frontier").sort(gap)[gap, "auroc"], color="0.7", zorder=0)
        for (method,), rows in points.group_by("method", maintain_order=True):
            axes.errorbar(*rows[gap, "auroc", "auroc_std", f"{gap}_std"], fmt="o", label=method)
        for row in points.iter_rows(named=True):
            setting = [
                f"{row[name]:g}" for name in ("max_gap", "penalty_weight") if row[name] is not None
            ]
            text = ", ".join(setting + ["one class"] * row["one_class"])
            axes.annotate(text, (row[gap], row["auroc"]), (4, 4), textcoords="offset points")
        axes.set(xlabel=_title(gap), ylabel=_title("auroc"))
        axes.legend()


def plot_pairs(table: pl.DataFrame, path: Path) -> None:
    columns, parts = ("auroc", "unfairness", "instability"), table.partition_by("dataset")
    with drawing(path, len(parts), len(columns), (3.6, 2.8)) as grid:
        for row, part in zip(grid, parts, strict=True):
            colours = ["C0" if name.startswith("NIFTY") else "0.7" for name in part["method"]]
            for axes, column in zip(row, columns, strict=True):
                axes.barh(part["method"], part[column], color=colours)
                axes.plot(part[f"paper_{column}"], part["method"], "k|", ms=10, label="paper")
                axes.set(title=f"{part['dataset'][0]}: {_title(column)}")
                axes.tick_params(labelleft=column == "auroc")
                axes.invert_yaxis()
        grid[0][-1].legend()


def plot_lambda(table: pl.DataFrame, path: Path) -> None:
    with drawing(path, 1, 4, (2.8, 2.6)) as (row,):
        for axes, column in zip(row, ("auroc", "f1", "unfairness", "instability"), strict=True):
            axes.errorbar(
                table["method"].cast(float), table[column], table[f"{column}_std"].fill_null(0)
            )
            axes.set(xlabel="λ", title=_title(column))


def plot_curves(curves: pl.DataFrame, path: Path) -> None:
    panels = curves.partition_by("panel")
    with drawing(path, 3, len(panels), (2.6, 2.2), sharey="row") as grid:
        for row, column in zip(grid, ("auroc", "ddp", "acc_s"), strict=True):
            row[0].set_ylabel(_title(column))
            for axes, panel in zip(row, panels, strict=True):
                for line in panel.partition_by("lambda"):
                    axes.plot(line["epoch"], 100 * line[column], label=f"λ = {line['lambda'][0]}")
        for top, bottom, panel in zip(grid[0], grid[-1], panels, strict=True):
            top.set_title(f"Figure {panel['panel'][0]}")
            bottom.set_xlabel("Epoch")
        grid[0][0].legend()
