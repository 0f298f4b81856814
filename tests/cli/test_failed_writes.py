"""A write that fails names its file, and leaves what was there."""

import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from dgl_fair import files


@contextmanager
def full_disk():
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_a_set_of_files_is_replaced_together_or_not_at_all(name, tmp_path):
    def write():
        with full_disk(), files.atomic_files(tmp_path) as scratch:
            files.write_json(scratch / "first.json", "new")
            files.write_table(scratch / name, pl.DataFrame({"a": range(100_000)}))

    (tmp_path / "first.json").write_text("old")
    with pytest.raises(OSError, match="File too large") as caught:
        write()
    assert caught.value.filename == str(tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"first.json": "old"}


def test_a_store_names_its_file(small, tmp_path):
    with pytest.raises(OSError, match=r"features\.npy") as caught, full_disk():
        small.save(tmp_path / "store")
    assert caught.value.filename == str(tmp_path / "store" / "features.npy")
    assert not list(tmp_path.iterdir())


def stop_at_second(monkeypatch, method):
    usual, calls = getattr(Path, method), []

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return usual(*arguments)

    monkeypatch.setattr(Path, method, counted)


def test_ctrl_c_between_two_renames_mixes_nothing(tmp_path, monkeypatch):
    def write(atomically, text):
        with atomically(tmp_path / "out") as scratch:
            for name in "abc":
                (scratch / name).write_text(text)

    write(files.atomic_folder, "old")
    for method, atomically, left in (
        ("rename", files.atomic_folder, "old"),
        ("replace", files.atomic_files, "new"),
    ):
        stop_at_second(monkeypatch, method)
        with pytest.raises(KeyboardInterrupt):
            write(atomically, "new")
        assert [path.read_text() for path in (tmp_path / "out").iterdir()] == [left] * 3
