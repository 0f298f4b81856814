"""Writing that leaves either the old content or the new, never half of it."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    import polars as pl

PathLike = str | os.PathLike[str]

#: The file on which a command holds a lock while it writes to a folder.
LOCK = ".dgl-fair.lock"
_SCRATCH = ".writing-"


@contextmanager
def named_in_errors(path: PathLike) -> Iterator[None]:
    """Name `path` in an `OSError` that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    except Exception as error:  # Polars wraps the system's error in one of its own
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from error


@contextmanager
def _scratch_folder(parent: Path, target: Path) -> Iterator[Path]:
    """An empty folder within `parent`. Errors speak of `target`, which it stands in for."""
    parent.mkdir(parents=True, exist_ok=True)
    scratch = None
    try:
        with tempfile.TemporaryDirectory(dir=parent, prefix=_SCRATCH) as folder:
            (scratch := Path(folder, "new")).mkdir()
            with named_in_errors(scratch):
                yield scratch
    except OSError as error:
        failed = Path(error.filename or target)
        if scratch is None:
            error.filename = str(target)
        elif failed.is_relative_to(scratch):
            error.filename = str(target / failed.relative_to(scratch))
        raise


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path` when the block ends without an error."""
    path = Path(path)
    with atomic_files(path.parent) as scratch, named_in_errors(path):
        yield scratch / path.name


@contextmanager
def atomic_files(folder: PathLike) -> Iterator[Path]:
    """A scratch folder whose files all move into `folder` when the block ends without an error."""
    with _scratch_folder(Path(folder), Path(folder)) as scratch:
        yield scratch
        _flush(scratch)
        move_files(scratch.iterdir(), Path(folder))


def move_files(files: Iterable[Path], folder: Path) -> None:
    """Rename files into `folder`. Ctrl-C or SIGTERM in between takes effect after the last."""
    moves = [(path, folder / path.name) for path in files]
    try:
        for source, target in moves:
            source.replace(target)
    except (KeyboardInterrupt, SystemExit):
        for source, target in moves:
            if source.exists():
                source.replace(target)
        raise


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """A scratch folder that takes the place of the whole folder `path` in the same way."""
    path = Path(path).resolve()
    with _scratch_folder(path.parent, path) as scratch:
        yield scratch
        _flush(scratch)
        old = scratch.with_name("old")
        try:
            if path.exists():
                path.rename(old)
            scratch.rename(path)
        finally:
            if old.exists() and not path.exists():  # stopped between the two
                old.rename(path)


def _flush(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with named_in_errors(path), path.open("rb") as written:
            os.fsync(written.fileno())


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replace the file at `path`, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: PathLike, content: Any) -> None:
    """Write strict JSON, in which NaN is an error."""
    write_bytes(path, json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def check_table_path(path: PathLike) -> None:
    """Refuse a name that does not say which format `write_table` should use."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell how to write {path}: end its name in .csv or .parquet.")


def write_table(path: PathLike, table: "pl.DataFrame") -> None:
    """Write Parquet, or CSV in which a spreadsheet cannot take text for a formula."""
    import polars as pl

    def as_text(cells: pl.Expr) -> pl.Expr:
        risky = cells.str.contains(r"^[=+\-@\t\r]") & ~cells.str.contains(r"^[+-]?\d*\.?\d+$")
        return pl.when(risky).then("'" + cells).otherwise(cells)

    check_table_path(path)
    # Writing through a Python file makes a full disk an OSError.
    with atomic(path) as scratch, scratch.open("wb") as file:
        if scratch.suffix.lower() == ".parquet":
            table.write_parquet(file)
            return
        header = pl.DataFrame({"name": table.columns}).select(as_text(pl.col("name"))).to_series()
        text = [
            as_text(pl.col(n)).alias(n) for n, kind in table.schema.items() if kind == pl.String
        ]
        names = dict(zip(table.columns, header, strict=True))
        table.with_columns(text).rename(names).write_csv(file)


def contents(folder: PathLike) -> list[str]:
    """The names in a folder, less the lock and the scratch folders that a killed command leaves."""
    names = (path.name for path in Path(folder).glob("*"))
    return sorted(name for name in names if name != LOCK and not name.startswith(_SCRATCH))


def check_unused(folder: PathLike, overwrite: bool) -> None:
    """Refuse a folder that holds anything, unless asked to write over it."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder.")
    if not overwrite and contents(folder):
        raise InputError(
            f"{folder} already exists and is not empty. Choose another folder, or pass "
            "--overwrite (overwrite=True in Python)."
        )
