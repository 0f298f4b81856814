"""A graph on disk, as arrays that are mapped instead of read."""

import mmap
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .._fork import check_polars_works
from ..errors import InputError
from ..files import PathLike, check_unused, contents, named_in_errors
from ..records import read_record, write_record
from .frames import map_frame, write_frame
from .links import Links, Rows
from .schema import Schema

FORMAT_VERSION = 2
_ABOUT = "store.json"
_PARTS = (
    *("features", "labels", "groups", "indptr", "indices", "ids", "targets", "roles"),
    *("weights", "sample_weights", "times"),
)
#: Of each of the graph's `links`, in files such as `links-0.indptr.npy`.
_OF_LINKS = ("indptr", "indices", "weights", "things")
_LINKS_FILE = re.compile(
    rf"links-\d+\.(dated-)?({'|'.join(_OF_LINKS + Rows._fields)})\.(npy|arrow)"
)
STORE_FILES = (_ABOUT, *(f"{name}.{kind}" for name in _PARTS for kind in ("npy", "arrow")))
_VERIFIED_AT_ONCE = 1 << 26  # bytes


def check_replaceable(folder: PathLike, overwrite: bool) -> None:
    """A store takes the place of its whole folder, so that folder must hold nothing else."""
    check_unused(folder, overwrite)
    others = list(contents(folder))
    if Path(folder, _ABOUT).exists():
        known = (*STORE_FILES, "partitions")
        others = [name for name in others if not (name in known or _LINKS_FILE.fullmatch(name))]
    if others:
        raise InputError(f"{folder} holds {others[0]}, which is no part of a store. Move it first.")


def write_store(graph: Any, folder: Path) -> None:
    """Write the arrays, the schema and the notes of a `Graph` into an empty folder."""

    parts = {name: getattr(graph, name) for name in _PARTS}
    for number, table in enumerate(graph.links):
        own = {name: getattr(table, name) for name in _OF_LINKS}
        if table.dated is not None:
            own |= {f"dated-{name}": column for name, column in table.dated._asdict().items()}
        if table.indptr is graph.indptr:  # the only table of people, whose edges are the graph's
            del own["indptr"], own["indices"]
        parts |= {f"links-{number}.{name}": part for name, part in own.items()}

    def write(name: str) -> tuple[str, dict[str, int]]:
        part = parts[name]
        path = folder / f"{name}.{'npy' if isinstance(part, np.ndarray) else 'arrow'}"
        with named_in_errors(path), path.open("wb") as file:
            if isinstance(part, np.ndarray):
                np.save(file, part, allow_pickle=False)
            else:
                write_frame(pl.DataFrame(part), file)
        return path.name, {"bytes": path.stat().st_size, "crc32": _checksum(path)}

    with ThreadPoolExecutor(2) as pool:
        files = dict(pool.map(write, [name for name in parts if parts[name] is not None]))
    about = {"schema": asdict(graph.schema), "notes": graph.notes, "files": files}
    about["link_fraction"] = graph.link_fraction
    write_record(folder / _ABOUT, FORMAT_VERSION, about)


def read_store(folder: PathLike) -> dict[str, Any]:
    """The fields of the `Graph` in a store, mapped instead of read."""
    folder = Path(folder)
    about = read_record(folder / _ABOUT, FORMAT_VERSION, "store")
    files = {folder / name: facts for name, facts in about["files"].items()}

    def damaged(path: Path) -> InputError:
        return InputError(f"{path} is missing, altered or cut short. Prepare the store again.")

    @cache
    def verify() -> None:
        for path, facts in files.items():
            if _checksum(path) != facts["crc32"]:
                raise damaged(path)

    for path, facts in files.items():
        if not path.is_file() or path.stat().st_size != facts["bytes"]:
            raise damaged(path)
    if sum(facts["bytes"] for facts in files.values()) <= _VERIFIED_AT_ONCE:
        verify()
    parts: dict[str, Any] = {}
    for path in files:
        if path.suffix == ".arrow":
            check_polars_works("Opening this store")
        try:
            parts[path.stem] = _mapped(path)
        except (ValueError, OSError) as error:
            raise damaged(path) from error
    if isinstance(parts["ids"], pl.DataFrame):
        parts["ids"] = parts["ids"].to_series()
    schema = Schema(**about["schema"])
    links = tuple(_links(parts, number) for number in range(len(schema.tables)))
    others = {"schema": schema, "notes": tuple(about["notes"]), "verify_store": verify}
    others["link_fraction"] = about.get("link_fraction", 1.0)  # format version 1 has none
    return {name: parts[name] for name in _PARTS if name in parts} | others | {"links": links}


def _links(parts: dict[str, Any], number: int) -> Links:
    def own(name: str) -> Any:
        return parts.get(f"links-{number}.{name}")

    edges = [parts[name] if own(name) is None else own(name) for name in ("indptr", "indices")]
    things = None if own("things") is None else own("things").to_series()
    dated = Rows._make(own(f"dated-{name}") for name in Rows._fields)
    return Links(edges[0], edges[1], own("weights"), things, None if dated.times is None else dated)


def _mapped(path: Path) -> Any:
    if path.suffix == ".npy":
        return np.load(path, mmap_mode="c")  # torch wants writable memory; the file never changes
    with path.open("rb") as file:
        return map_frame(file)


def _checksum(path: Path) -> int:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pages:
        return zlib.crc32(pages)
