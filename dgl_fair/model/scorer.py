"""Scoring newcomers against a known graph, one request at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch

from ..encoding.joined_links import JoinedLinkInputs
from ..encoding.newcomers import NewcomerInputs
from ..errors import InputError
from ..graph.graph import Graph
from ..graph.joining import Joined, join
from ..graph.lookup import Lookup
from ..reading.new_links import NewLinks
from ..reading.new_rows import new_ids, node_cells
from ..sampling.block import Block
from .frozen import frozen
from .inputs import scaled
from .model import Model
from .predictions import predictions


class Scorer:
    """Scores new rows as `predict` would, if they and their links were added to a known graph.

    A call changes nothing, so threads and forked workers may share one scorer. It computes on the
    host, and keeps the model as it was when `FairNodeClassifier.scorer` made it.
    """

    def __init__(self, model: Model, graph: Graph, absent: str | None) -> None:
        if graph.schema.similarity is not None:
            raise InputError(
                "A scorer cannot use a graph of similarity edges, as a new row would change the "
                "others' links. Read the whole table with schema=model.schema, and call predict."
            )
        if absent not in (None, "refuse", "skip"):
            raise InputError(f"absent must be refuse or skip, not {absent!r}.")
        self._model, graph = replace(model, network=frozen(model.network)), model.readable(graph)
        graph.verify()
        self._values = np.asarray(model.encoding.values(graph))
        self._graph, self._ids = graph, Lookup(graph.ids)
        self._degrees = np.diff(np.asarray(graph.indptr)).astype(np.float32)
        skips = (absent or graph.schema.absent) == "skip"
        self._read_links = NewLinks(graph, self._ids, skip_absent=skips)
        self._own_inputs = NewcomerInputs(model.encoding, model.schema)
        self._link_inputs = JoinedLinkInputs(model.encoding, graph, self._values)
        self._table = scaled(self._values[:1], model.encoding)

    @torch.inference_mode()
    def __call__(self, rows: Any, links: Any = None) -> pl.DataFrame:
        """Score some newcomers.

        Args:
            rows: A dictionary from the node table's columns to cells, a list of those, or a frame.
                Where the graph's features are an array, a row may also be a list of numbers.
                Without an id column, the rows' numbers follow the graph's last.
            links: Pairs of ids, each followed by its weight if the graph has weights; or an edge
                table's rows as dictionaries or a frame. Each needs a newcomer at one end. For a
                graph with several edge tables, give a list of tables in their order.

        Returns:
            What `predict` gives for these rows.
        """
        model, graph = self._model, self._graph
        cells = node_cells(rows, model.schema)
        ids = new_ids(cells, graph.schema.id, self._ids)
        own, added = self._own_inputs(cells), self._read_links(links, cells, ids)
        joined = join(graph, len(ids), added, model.options.layers)
        values = self._values.take(joined.nodes, axis=0, mode="clip")
        values[: len(ids)] = own
        self._link_inputs.update(values, joined, added)
        table = self._table._replace(values=torch.from_numpy(values)[None])
        (embedding,) = model.network.embed(
            model.network.states(self._blocks(joined), table, len(ids))
        )
        if not all(isinstance(key, int) and abs(key) < 2**63 for key in ids):
            ids = [str(key) for key in ids]
        return predictions(model, ids, model.decision.logits(embedding))

    def _blocks(self, joined: Joined) -> list[Block]:
        """Each layer computes one ring fewer than the one before."""
        degrees, changed = self._degrees.take(joined.nodes, mode="clip"), joined.rings[1]
        degrees[:changed] = joined.indptr[1 : changed + 1] - joined.indptr[:changed]
        dst = np.arange(len(joined.indptr) - 1, dtype=np.int32)
        blocks = []
        for ring in reversed(range(self._model.options.layers)):
            count, sources = joined.rings[ring : ring + 2]
            edges = slice(joined.indptr[count])
            parts = joined.indptr[: count + 1], joined.indices[edges], dst[:count]
            block = Block(*map(torch.from_numpy, (*parts, degrees[:sources])))
            if joined.weights is not None:
                block = block._replace(weights=torch.from_numpy(joined.weights[edges]))
            blocks.append(block)
        return blocks
