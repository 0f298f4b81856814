"""From a graph's features to the network's input, by statistics of the training graph alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.features import as_table
from ..graph.graph import Graph
from ..graph.scaling import Scaling
from ..kernels.pages import LARGE, allocate, whole_lines

_CHUNK = 1 << 15


@dataclass(frozen=True)
class Encoding:
    #: How each column of a table becomes numbers, or `None` where the features are an array.
    columns: list[dict[str, Any]] | None
    mean: list[float]
    deviation: list[float]
    standardize: bool
    #: How many groups the model is told apart, or 0 where it does not see them.
    groups: int = 0

    @classmethod
    def fit(cls, graph: Graph, *, standardize: bool = True) -> "Encoding":
        plain = Scaling.fit(graph.features, graph.schema, graph.target_rows, center=standardize)
        return cls(plain.columns, plain.mean.tolist(), plain.deviation.tolist(), standardize)

    @property
    def sensitive_width(self) -> int:
        """The input ends with one 0/1 column for two groups, or one for each of more."""
        return 1 if self.groups == 2 else self.groups

    @property
    def width(self) -> int:
        return len(self.mean) + self.sensitive_width

    @property
    def names(self) -> list[str]:
        """What each input is, such as `major = law`."""
        return [name for _, name in self._inputs()]

    @property
    def sources(self) -> list[str]:
        """The column that each input comes from."""
        return [source for source, _ in self._inputs()]

    def _inputs(self) -> list[tuple[str, str]]:
        inputs = [(f"feature {place}",) * 2 for place in range(len(self.mean))]
        if self.columns is not None:
            from ..graph.columns import input_names

            inputs = [(c["name"], name) for c in self.columns for name in input_names(c)]
        return inputs + [("the sensitive attribute",) * 2] * self.sensitive_width

    @property
    def scaling(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The scale and shift that make `values` the network's input."""
        scale, shift = np.ones(self.width, np.float32), np.zeros(self.width, np.float32)
        if self.standardize:
            scale[: len(self.mean)] = np.reciprocal(self.deviation)
            shift[: len(self.mean)] = -np.divide(self.mean, self.deviation)
        return scale, shift

    @property
    def average(self) -> NDArray[np.float32]:
        """The input of a node that is average in every way, and of unknown group."""
        scale, shift = self.scaling
        values = self.mean + [1 / max(self.groups, 1)] * self.sensitive_width
        return np.array(values, np.float32) * scale + shift

    def values(
        self, graph: Graph, rows: NDArray[Any] | None = None, *, padded: bool = False
    ) -> NDArray[np.float32]:
        """`(rows, width)` inputs before scaling. A matrix that needs no change is not copied.

        With `padded`, rows may end in zeros that fill a cache line, for the kernels' sake.
        """
        features, groups, spare = graph.features, graph.groups, self.sensitive_width
        if spare and not graph.schema.sensitive:
            raise InputError("This model takes the sensitive attribute as an input. Add it.")
        if rows is not None:
            features, groups = features[rows], groups[rows]
        width = whole_lines(self.width) if padded else self.width
        worth_a_copy = width > self.width and not graph.mapped and 4 * len(groups) * width <= LARGE
        if not (self.copies(graph) or worth_a_copy):
            return np.asarray(features)
        ready = self._fits_as_it_is(graph)
        out = allocate((len(features), width), np.float32, spill=graph.mapped and rows is None)
        for start in range(0, len(out), _CHUNK):
            span = slice(start, start + _CHUNK)
            part = features[span] if ready else self._encode(features[span], graph)
            out[span, : len(self.mean)], out[span, self.width :] = part, 0
            if spare:
                out[span, len(self.mean) : self.width] = self.indicators(groups[span])
        return out

    def copies(self, graph: Graph) -> bool:
        return not self._fits_as_it_is(graph) or self.sensitive_width > 0

    def _encode(self, features: Any, graph: Graph) -> NDArray[np.float32]:
        from ..graph.columns import encode_columns
        from ..reading.cells import parse

        # A graph that was read without the model's schema may hold a column as another kind.
        table, columns = as_table(features, graph.schema.features), self.columns or []
        kinds = {c["name"]: c["kind"] for c in columns if c["kind"] != "category"}
        parsed = [parse(cells, kinds[cells.name]) for cells in table if cells.name in kinds]
        return encode_columns(table.with_columns(parsed), columns)

    def _fits_as_it_is(self, graph: Graph) -> bool:
        names, width = list(graph.schema.features), graph.features.shape[1]
        if self.columns is None or not names:
            if names or self.columns is not None or width != len(self.mean):
                own = "a table" if self.columns else f"an array of {len(self.mean)} features"
                given = "a table" if names else f"an array of {width} features"
                raise InputError(f"The model was trained on {own}, but this graph has {given}.")
            return True
        plain = [c["name"] for c in self.columns if c.get("center") == 0 and not c["empty"]]
        return isinstance(graph.features, np.ndarray) and names == plain and width == len(self.mean)

    def indicators(self, groups: NDArray[np.int32]) -> NDArray[np.float32]:
        """The sensitive columns. A node of unknown group belongs equally to each."""
        table = np.vstack([np.eye(self.groups), np.full(self.groups, 1 / self.groups)])
        known = np.where(groups < self.groups, groups, -1)
        return table[:, -self.sensitive_width :].astype(np.float32)[known]
