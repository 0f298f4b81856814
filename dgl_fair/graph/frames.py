"""Polars frames that live in files, so that a table may be larger than memory."""

import mmap
import tempfile
from collections.abc import Iterable
from typing import IO

import polars as pl

from ..kernels.pages import LARGE


def write_frame(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Write a frame in Arrow's format, uncompressed so that `map_frame` can map it."""
    frame.write_ipc(file, compat_level=pl.CompatLevel.newest())
    file.flush()


def map_frame(file: IO[bytes]) -> pl.DataFrame:
    """What `write_frame` wrote, without reading it. The file may then be closed."""
    import pyarrow

    pages = pyarrow.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    frame = pl.from_arrow(pyarrow.ipc.open_file(pages).read_all(), rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    return frame


def bounded(frames: Iterable[pl.DataFrame], *, spill: bool = False) -> list[pl.DataFrame]:
    """The frames, each in a scratch file once they grow large together, or all with `spill`."""
    kept, size = [], 0.0
    for frame in frames:
        size += frame.estimated_size()
        if spill or size > LARGE:
            with tempfile.TemporaryFile() as file:
                write_frame(frame, file)
                frame = map_frame(file)
        kept.append(frame)
    return kept
