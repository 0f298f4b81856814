"""Writing that leaves either the old content or the new, never half of it."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    import polars as pl

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path` when the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        _flush(scratch)
        scratch.replace(path)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """The same for a whole folder."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        scratch = Path(folder, "new")
        scratch.mkdir()
        yield scratch
        for written in filter(Path.is_file, scratch.rglob("*")):
            _flush(written)
        if path.exists():
            path.rename(Path(folder, "old"))
        scratch.rename(path)


def _flush(path: Path) -> None:
    with path.open("rb") as written:
        os.fsync(written.fileno())


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: PathLike, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def check_table_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell how to write {path}: end its name in .csv or .parquet.")


def write_table(path: PathLike, table: "pl.DataFrame") -> None:
    """Write Parquet, or CSV in which a spreadsheet cannot take text for a formula."""
    import polars as pl

    def as_text(cells: pl.Expr) -> pl.Expr:
        risky = cells.str.contains(r"^[=+\-@\t\r]") & ~cells.str.contains(r"^[+-]?\d*\.?\d+$")
        return pl.when(risky).then("'" + cells).otherwise(cells)

    check_table_path(path)
    with atomic(path) as scratch:
        if scratch.suffix.lower() == ".parquet":
            with scratch.open("wb") as file:  # so that a full disk is an OSError
                table.write_parquet(file)
            return
        header = pl.DataFrame({"name": table.columns}).select(as_text(pl.col("name"))).to_series()
        text = [
            as_text(pl.col(n)).alias(n) for n, kind in table.schema.items() if kind == pl.String
        ]
        table.with_columns(text).rename(dict(zip(table.columns, header, strict=True))).write_csv(
            scratch
        )


def check_unused(folder: PathLike, overwrite: bool) -> None:
    """Refuse a folder that holds anything, unless asked to write over it."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder.")
    if not overwrite and any(not p.name.startswith(".writing-") for p in folder.glob("*")):
        raise InputError(
            f"{folder} already exists and is not empty. Choose another folder, or pass "
            "--overwrite (overwrite=True in Python)."
        )
