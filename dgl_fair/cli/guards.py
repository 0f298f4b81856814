"""What a command checks before it writes, so that no input and no other run is lost."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from ..errors import InputError
from ..files import LOCK, check_unused

REPORT_FILES = ("report.html", "metrics.json")
RUN_FILES = ("model.safetensors", "model.json", "history.csv", "predictions.parquet", *REPORT_FILES)
#: Where a run works, within its folder, for as long as a finished one stands there.
UNFINISHED = "unfinished"


def claim_folder(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Reserve `folder` until the present command ends, to write the files `names` in it.

    It is refused if another command has it, if it holds anything and `overwrite` is not set, or
    if one of those files is an input of the command.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder.")
    click.get_current_context().with_resource(_locked(folder))
    check_unused(folder, overwrite)
    check_no_input(folder / name for name in names)


def check_no_input(outputs: Iterable[Path]) -> None:
    """Refuse an output that the present command also reads, under whatever name."""
    existing = {_identity(path): path for path in outputs if path.is_file()}
    for source in filter(Path.is_file, _inputs() if existing else ()):
        if output := existing.get(_identity(source)):
            raise InputError(f"--out would write over the input {output}. Choose another place.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _inputs() -> Iterator[Path]:
    """Every path that the command's flags name: through patterns and folders too."""
    context = click.get_current_context()
    for flag in context.command.params:
        given = context.params.get(flag.name or "")
        names_files = isinstance(flag.type, click.Path) or flag.metavar == "FILE"
        if not given or flag.name == "out":
            continue
        if flag.name == "run":  # scores and audits may be kept in a run folder
            yield from (Path(given, name) for name in RUN_FILES)
        elif flag.name == "graph":
            from ..graph.store import STORE_FILES

            yield from (Path(given, name) for name in STORE_FILES)
        elif flag.name == "dataset" and "DGL_FAIR_DATA" in os.environ:
            yield from _matches(os.path.join(os.environ["DGL_FAIR_DATA"], given))
        elif names_files:
            for pattern in given if isinstance(given, tuple | list) else [given]:
                yield from _matches(os.path.expanduser(pattern))


def _matches(pattern: str) -> Iterator[Path]:
    for path in map(Path, [pattern, *glob.glob(pattern, recursive=True)]):
        yield from path.rglob("*") if path.is_dir() else [path]


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold the system's lock on a file in `folder`. It ends with the process, even a killed one."""
    import filelock

    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(
            f"Another dgl-fair command is writing to {folder}. Wait for it to end, or choose "
            "another folder."
        ) from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # a folder stays once anything is in it
                (folder / LOCK).unlink()
                for path in created:
                    path.rmdir()
