"""The inputs that links give, brought up to date for the people whom newcomers' links change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..graph.graph import Graph
from ..graph.joining import Joined, spans
from ..graph.links import Rows
from ..graph.things import Totals, count_sharers, means_of_others, thing_totals
from .encoding import Encoding
from .links import COUNT, MEANS, SHARERS, counts, log_degrees, matched_links

Array = NDArray[Any]


class JoinedLinkInputs:
    """For a known graph whose inputs are `values`. Each thing's members are summed once, here."""

    def __init__(self, encoding: Encoding, graph: Graph, values: Array) -> None:
        self.link_fraction = encoding.link_fraction(graph)
        self.encoding, self.graph = encoding, graph
        matched = matched_links(graph, encoding.tables) if encoding.tables else []
        #: For each of the model's tables, its place among the graph's.
        self.places = [graph.links.index(links) if graph.links else 0 for links in matched]
        self.totals = {}
        for table, links in enumerate(matched):
            if links.things is not None:
                has_means = [table, MEANS] in map(list, encoding.links)
                own = values[:, : (encoding.link_inputs.start - encoding.degree) * has_means]
                things = np.arange(links.num_sources)
                self.totals[table] = thing_totals(links, things, own.__getitem__, own.shape[1])

    def update(self, values: Array, joined: Joined, added: Sequence[Rows]) -> None:
        """Change the inputs of the `joined` nodes in place. The newcomers' own must be there."""
        changed = np.arange(joined.rings[1])
        if (place := self.encoding.degree_input) is not None:
            values[changed, place] = log_degrees(joined.indptr, changed, self.link_fraction)
        shared = {table: self._shared(table, values, joined, added) for table in self.totals}
        start = self.encoding.link_inputs.start
        for table, kind in self.encoding.links:
            if table in shared:
                rows, new = shared[table][0], shared[table][1][kind]
            else:
                links = joined.links[self.places[table]]
                rows, new = changed, counts(links, kind, changed, joined.indptr)[:, None]
            values[rows, start : start + new.shape[1]], start = new, start + new.shape[1]

    def _shared(
        self, table: int, values: Array, joined: Joined, added: Sequence[Rows]
    ) -> tuple[Array, dict[str, Array]]:
        """The newcomers and those who share a thing with one, and their inputs of each kind."""
        links, count = self.graph.links[self.places[table]], joined.rings[0]
        new = added[self.places[table]]
        owners = new.targets - self.graph.num_nodes
        offsets, positions = spans(links.indptr, joined.nodes[count:])
        hits = np.flatnonzero(np.isin(links.indices[positions], new.sources))
        sharers = count + np.unique(offsets.searchsorted(hits, "right") - 1)
        offsets, positions = spans(links.indptr, joined.nodes[sharers])

        things, places = np.unique(
            np.append(new.sources, links.indices[positions]), return_inverse=True
        )
        weights = np.ones(len(places))
        if links.weights is not None and new.weights is not None:
            weights = np.append(new.weights, links.weights[positions])
        indptr = np.append(owners.searchsorted(np.arange(count)), len(owners) + offsets)
        rows = np.append(np.arange(count), sharers)
        own = sparse.csr_array((weights, places, indptr), (len(rows), len(things)))

        before = self.totals[table]
        inputs, known = values[rows, : before.sums.shape[1]], things < links.num_sources
        totals = Totals(np.zeros((len(things), inputs.shape[1])), np.zeros(len(things), np.int64))
        totals.sums[known], totals.sizes[known] = (part[things[known]] for part in before)
        np.add.at(totals.sums, places[: len(owners)], inputs[owners])
        np.add.at(totals.sizes, places[: len(owners)], 1)
        default = np.array(self.encoding.mean[: inputs.shape[1]])
        return rows, {
            COUNT: np.log1p(np.diff(indptr))[:, None],
            SHARERS: np.log1p(count_sharers(own, totals.sizes))[:, None],
            MEANS: means_of_others(own, totals, inputs, default),
        }
