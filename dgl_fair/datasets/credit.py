"""Credit's two graphs: the NIFTY authors' archive of edges, and edges by their similarity rule."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import polars as pl

from ..errors import InputError
from ..graph.csc import CSC, to_csc
from ..graph.graph import Graph
from ..reading.read_graph import read_graph

ARCHIVE = "credit_edges.txt.zip"
#: The columns that the authors' loader has lines to standardise, which it no longer runs.
_WIDE = (
    "MaxBillAmountOverLast6Months",
    "MaxPaymentAmountOverLast6Months",
    "MostRecentBillAmount",
    "MostRecentPaymentAmount",
    "TotalMonthsOverdue",
)
_PAPERS_THRESHOLD = 0.7
_DENSE_THRESHOLD = 0.72  # gives about as many edges as the archive has; 0.7 gives a seventh more


def similarity_edges(table: Path, *, dense: bool) -> CSC:
    """The paper's rule on the raw columns or, if `dense`, with the wide ones standardised."""
    from ..graph.similarity import similar_pairs

    columns, wide = pl.read_csv(table).drop("NoDefaultNextMonth", "Single"), pl.col(_WIDE)
    if dense:
        columns = columns.with_columns((wide - wide.mean()) / wide.std())
    threshold = _DENSE_THRESHOLD if dense else _PAPERS_THRESHOLD
    pairs = similar_pairs(columns.to_numpy().astype(float), threshold)
    return to_csc([pairs], len(columns), directed=False)


def read_with_archive(nodes: Any, archive: Path, **reading: Any) -> Graph:
    """`read_graph`, with the edges that the authors' archive holds."""
    name = ARCHIVE.removesuffix(".zip")
    with TemporaryDirectory() as folder:
        try:
            with ZipFile(archive) as opened:
                # It may also hold a folder, or the hidden files that macOS adds.
                member = next((n for n in opened.namelist() if Path(n).name == name), name)
                edges = opened.extract(member, folder)
        except (BadZipFile, KeyError) as error:
            raise InputError(
                f"{archive} is not a zip archive that holds {name}. Delete it, and try again."
            ) from error
        return read_graph(nodes, edges, **reading)
