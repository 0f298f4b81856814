"""Public data sets by name, from the folder `DGL_FAIR_DATA` or from a download."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ..errors import InputError, suggest
from ..graph.graph import Graph
from ..reading.read_graph import read_graph
from .credit import ARCHIVE, read_with_archive, similarity_edges
from .pokec import read_pokec

_NIFTY = "https://raw.githubusercontent.com/chirag126/nifty/6c270c5ec736c5138d455609112cf6dfcc63dcca/dataset/"
_FAIRGNN = "https://raw.githubusercontent.com/EnyanDai/FairGNN/13cdca7627d7779a2396299cdc8edd3a790db7cc/dataset/NBA/"


class Source(NamedTuple):
    """Where a data set's files are, and how they are read."""

    url: str
    files: dict[str, str | None]  #: the node table and then any edges, each with its SHA-256
    reading: dict[str, Any]  #: keywords of `read_graph`
    folder: str | None = None  #: that of the files, where it is not the data set's name


_CREDIT = Source(
    f"{_NIFTY}credit/",
    {"credit.csv": "5d7a93f25a09dd1648c78b5e0c6a883ca832ee88259d89dfe1062e8c848bfe5d"},
    {"label": "NoDefaultNextMonth", "sensitive": "Age", "drop": ["Single"]},
    folder="credit",
)
SOURCES = {
    "german": Source(
        f"{_NIFTY}german/",
        {
            "german.csv": "49cc549b1ca3f1650e3bdcd8cfce62313c763abfbcbf785d32b07fb76ae078ca",
            "german_edges.txt": "404d107384e05a14ce9befe04a710d7df0a7492095569dc35ffb5d47742ee300",
        },
        {
            "label": "GoodCustomer",
            "sensitive": "Gender",
            "drop": ["OtherLoansAtStore", "PurposeOfLoan"],
        },
    ),
    "bail": Source(
        f"{_NIFTY}bail/",
        {
            "bail.csv": "11a7c62be2b7aed7cb069624789755d5f57acc8b69580564e2401b084e2d5faf",
            "bail_edges.txt": "c43049fb5d9a0a994fcf4931fb34838716e4bf40e4ae30b9e504d9f4362ca0fe",
        },
        {"label": "RECID", "sensitive": "WHITE", "drop": ["TIME"]},
    ),
    "credit": _CREDIT,
    "credit_dense": _CREDIT._replace(files=_CREDIT.files | {ARCHIVE: None}),
    "nba": Source(
        _FAIRGNN,
        {
            "nba.csv": "fe295195cff01f20b785fe9de1e24062123cb146bdae080ce8b3ea8315d45b80",
            "nba_relationship.txt": (
                "14c73245e5d6b6457cce7504e2bb0ded6b81155e25bf0e7d23793df7c01b4873"
            ),
        },
        {"id": "user_id", "label": "SALARY", "sensitive": "country", "unlabeled": -1},
    ),
    "pokec": Source(
        "https://snap.stanford.edu/data/",
        {"soc-pokec-profiles.txt.gz": None, "soc-pokec-relationships.txt.gz": None},
        {},
    ),
}


def load_dataset(name: str) -> Graph:
    """Read a public data set.

    Files are taken from `$DGL_FAIR_DATA/<name>/` where they are there, and else downloaded once
    into the user's cache.

    Args:
        name: `german`, `bail`, `credit`, `credit_dense`, `nba` or `pokec`. `bail` leaves out the
            column `TIME`, which gives its label away. `credit_dense` has the NIFTY paper's ten
            times as many edges, which are rebuilt where `$DGL_FAIR_DATA/credit/` lacks them.

    Returns:
        The whole graph, with its usual label and sensitive attribute.
    """
    if name not in SOURCES:
        raise InputError(f"There is no data set {name!r}. {suggest(name, SOURCES)}")
    if name == "pokec":
        return read_pokec(*dataset_files(name))
    return read_dataset(name, dataset_files(name)[0], **SOURCES[name].reading)


def read_dataset(name: str, nodes: Any, **reading: Any) -> Graph:
    """The data set's edges with this version of its node table."""
    table, *edges = dataset_files(name)
    if not edges:
        indptr, indices = similarity_edges(table, dense=name == "credit_dense")
        return replace(read_graph(nodes, pl.DataFrame(), **reading), indptr=indptr, indices=indices)
    read = read_with_archive if edges[0].name == ARCHIVE else read_graph
    return read(nodes, edges[0], **reading)


def dataset_files(name: str) -> list[Path]:
    """The paths of a data set's node table and any edge table, downloaded if need be.

    Whoever keeps Credit's table without its archive may have no network, and gets the table alone.
    """
    folder, files = SOURCES[name].folder or name, list(SOURCES[name].files)
    if ARCHIVE in files and local_file(folder, files[0]) and not local_file(folder, ARCHIVE):
        files.remove(ARCHIVE)
    return [local_file(folder, file) or _download(SOURCES[name], folder, file) for file in files]


def local_file(name: str, file: str) -> Path | None:
    """The file in `DGL_FAIR_DATA`, gzipped or not."""
    folder, plain = os.environ.get("DGL_FAIR_DATA"), file.removesuffix(".gz")
    paths = [Path(folder, name, plain + suffix) for suffix in ("", ".gz")] if folder else []
    return next(filter(Path.is_file, paths), None)


def _download(source: Source, folder: str, file: str) -> Path:
    import pooch

    try:
        cache = pooch.os_cache("dgl-fair") / folder
        return Path(pooch.retrieve(source.url + file, source.files[file], file, cache))
    except (OSError, ValueError) as error:
        cause = "its checksum differs" if "SHA256" in str(error) else type(error).__name__
        raise InputError(
            f"Cannot download {source.url}{file}: {cause}. Put the file into a folder {folder}/, "
            "and set DGL_FAIR_DATA to the folder above that."
        ) from error
