"""From a graph's features to the network's input, by statistics of the training graph alone."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..graph.features import as_table, pick
from ..graph.graph import Graph
from ..graph.links import Links
from ..graph.scaling import Scaling
from ..graph.schema import EdgeTable
from ..kernels.pages import LARGE, allocate, whole_lines
from .links import (
    MEANS,
    PART,
    SHARERS,
    LinkInput,
    choose_link_inputs,
    counts,
    fill_link_inputs,
    link_input_names,
    log_degrees,
    matched_links,
)
from .plain import CHUNK, encode_rows, is_packed
from .ranks import apply_curve

Array = NDArray[Any]

_MOST_CELLS = 1 << 23  # of a sample of the inputs
#: A mean over a thing is scaled as if it varied at least this much beside its column. Where nearly
#: everyone shares one thing, its mean hardly varies in training, yet differs in the next graph.
_LEAST_SPREAD = 0.2
_GROWTH = 0.7  # what a graph of twice the size adds to the logarithm of a thing's members


@dataclass(frozen=True)
class Encoding:
    """The inputs are the columns' own, the degree, the links', the effects and the group."""

    #: How each column of a table becomes numbers, or `None` where the features are an array.
    columns: list[dict[str, Any]] | None
    mean: list[float]  #: of every input but the group's, like `deviation`
    deviation: list[float]
    standardize: bool
    #: How many groups the model is told apart, or 0 where it does not see them.
    groups: int = 0
    #: The lowest and the highest value of each of the columns' own inputs, if they are clipped.
    bounds: list[list[float]] | None = None
    #: For each input that is replaced by its normal score: `input`, `knots` and `scores`.
    curves: list[dict[str, Any]] = field(default_factory=list)
    degree: bool = False  #: whether the logarithm of the number of links is an input
    absolute_degree: bool = False  #: whether it counts by itself, or only against the neighbours'
    #: The `values` of an `input` between `edges`, or of a `column`'s `categories` and any other.
    effects: list[dict[str, Any]] = field(default_factory=list)
    #: The training graph's edge tables where the network needs to know them, and their inputs.
    tables: list[EdgeTable] = field(default_factory=list)
    links: list[LinkInput] = field(default_factory=list)

    @classmethod
    def fit(cls, graph: Graph, *, standardize: bool = True, use_links: bool = True) -> "Encoding":
        """The plain encoding: indicators for categories, and numbers as they are."""
        plain = Scaling.fit(graph.features, graph.schema, graph.target_rows, center=standardize)
        own = cls(plain.columns, plain.mean.tolist(), plain.deviation.tolist(), standardize)
        return own.with_links(graph) if use_links else own

    def with_input(self, values: Array, drift: float = 0.0) -> "Encoding":
        """Standardise one more input, which has these values in training.

        If everyone's value may later `drift` by some amount, it is shrunk as a signal is under that
        much noise, so that an input which hardly varies cannot then move every score.
        """
        spread = float(values.std())
        return replace(
            self,
            mean=[*self.mean, float(values.mean())],
            deviation=[*self.deviation, spread + drift**2 / spread if spread else 1.0],
        )

    def with_degree(self, graph: Graph, rows: Array, *, absolute: bool) -> "Encoding":
        """Add the degree, standardised on these rows of the training graph."""
        encoding = replace(self, degree=True, absolute_degree=absolute)
        return encoding.with_input(log_degrees(graph.indptr, rows, encoding.link_fraction(graph)))

    def link_fraction(self, graph: Graph) -> float:
        """An absolute degree makes up for the links that a split has cut."""
        return graph.link_fraction if self.absolute_degree else 1.0

    def with_links(self, graph: Graph) -> "Encoding":
        """Add what the training graph's links give.

        That includes the degree where there is no column, or where each table has a part of it.
        """
        encoding, rows, own = self, graph.target_rows, slice(self._own_width)
        inputs = list(choose_link_inputs(graph))
        has_parts = any(kind == PART for _, kind in inputs)
        if graph.num_edges and not self.degree and (has_parts or not self.mean):
            encoding = self.with_degree(graph, rows, absolute=not self.mean)
        for table, kind in inputs:
            if kind == MEANS:
                mean, deviation = encoding.mean, encoding.deviation
                encoding = replace(
                    encoding, mean=mean + mean[own], deviation=deviation + deviation[own]
                )
            else:
                values = counts(graph.links[table], kind, rows, graph.indptr)
                encoding = encoding.with_input(values, _GROWTH if kind == SHARERS else 0)
        needed = inputs or graph.weights is not None
        encoding = replace(encoding, tables=graph.schema.tables if needed else [], links=inputs)
        return encoding._with_means_scaled(graph)

    def _with_means_scaled(self, graph: Graph) -> "Encoding":
        """Means over shared things have their columns' scale so far, but vary less than those."""
        places, rows = self._places_of([MEANS]), graph.target_rows
        if not places:
            return self
        values = self.values(graph, rows[:: 1 + len(rows) * self.width // _MOST_CELLS])
        spreads, deviation = values.std(0, dtype=np.float64), np.array(self.deviation)
        own = np.resize(spreads[: self._own_width], len(places))
        deviation[places] *= (spreads[places] / np.where(own > 0, own, 1)).clip(_LEAST_SPREAD, 1)
        return replace(self, deviation=deviation.tolist())

    @property
    def sensitive_width(self) -> int:
        """The input ends with one 0/1 column for two groups, or one for each of more."""
        return 1 if self.groups == 2 else self.groups

    @property
    def width(self) -> int:
        return len(self.mean) + self.sensitive_width

    @property
    def num_numbers(self) -> int:
        """How many inputs are scaled or ranked numbers. Indicators vary far less than those."""
        return sum(deviation != 1 for deviation in self.deviation) + len(self.curves)

    @property
    def effect_inputs(self) -> slice:
        return slice(len(self.mean) - len(self.effects), len(self.mean))

    @property
    def category_effect_inputs(self) -> list[int]:
        effects = enumerate(self.effects, self.effect_inputs.start)
        return [place for place, effect in effects if "column" in effect]

    @property
    def degree_input(self) -> int | None:
        return self._own_width if self.degree else None

    @property
    def link_inputs(self) -> slice:
        return slice(self._own_width + self.degree, self.effect_inputs.start)

    @property
    def relative_inputs(self) -> list[int]:
        """The degree, which a denser graph would shift, unless it is needed as it is."""
        return [self._own_width] if self.degree and not self.absolute_degree else []

    @property
    def shared_inputs(self) -> list[int]:
        """The inputs that come from other people, who share a thing with the node."""
        return self._places_of([SHARERS, MEANS])

    def _places_of(self, wanted: list[str]) -> list[int]:
        """The places of these kinds of link input."""
        widths = {MEANS: self._own_width}
        kinds = [kind for _, kind in self.links for _ in range(widths.get(kind, 1))]
        return [place for place, kind in enumerate(kinds, self.link_inputs.start) if kind in wanted]

    @property
    def _own_width(self) -> int:
        copies = sum(kind == MEANS for _, kind in self.links)
        single = self.degree + len(self.links) - copies
        return (self.effect_inputs.start - single) // (1 + copies)

    @property
    def names(self) -> list[str]:
        """What each input is, such as `major = law`."""
        return [name for _, name in self._inputs()]

    @property
    def sources(self) -> list[str]:
        """The column that each input comes from."""
        return [source for source, _ in self._inputs()]

    def _inputs(self) -> list[tuple[str, str]]:
        inputs = [(f"feature {place}",) * 2 for place in range(self._own_width)]
        if self.columns is not None:
            from ..graph.columns import input_names

            inputs = [(c["name"], name) for c in self.columns for name in input_names(c)]
        own, inputs = inputs, inputs + [("the number of links",) * 2] * self.degree
        for table, kind in self.links:
            inputs += link_input_names(self.tables[table], kind, own)
        for effect in self.effects:
            source = effect["column"] if "column" in effect else inputs[effect["input"]][0]
            inputs.append((source, f"the effect of {source}"))
        return inputs + [("the sensitive attribute",) * 2] * self.sensitive_width

    @property
    def scaling(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The scale and shift that make `values` the network's input."""
        scale, shift = np.ones(self.width, np.float32), np.zeros(self.width, np.float32)
        if self.standardize:
            scale[: len(self.mean)] = np.reciprocal(self.deviation)
            shift[: len(self.mean)] = -np.divide(self.mean, self.deviation)
        return scale, shift

    def scaled(self, values: Array) -> NDArray[np.float32]:
        """A copy of `values` as the network sees it. The kernels scale as they read instead."""
        scale, shift = self.scaling
        return values * scale + shift

    @property
    def average(self) -> NDArray[np.float32]:
        """The input of a node that is average in every way, and of unknown group."""
        values = self.mean + [1 / max(self.groups, 1)] * self.sensitive_width
        return self.scaled(np.array(values, np.float32))

    def values(
        self, graph: Graph, rows: Array | None = None, *, padded: bool = False
    ) -> NDArray[np.float32]:
        """`(rows, width)` inputs before scaling. A matrix that needs no change is not copied.

        With `padded`, rows may end in zeros that fill a cache line, for the kernels' sake.
        """
        features, groups = graph.features, graph.groups
        if self.groups and not graph.schema.sensitive:
            raise InputError("This model takes the sensitive attribute as an input. Add it.")
        links = matched_links(graph, self.tables) if self.tables else []
        if rows is not None:
            features, groups = pick(features, rows), groups[rows]
        width = whole_lines(self.width) if padded else self.width
        worth_a_copy = width > self.width and not graph.mapped and 4 * len(groups) * width <= LARGE
        if not (self.copies(graph) or worth_a_copy):
            return np.asarray(features)
        out = allocate((len(features), width), np.float32, spill=graph.mapped and rows is None)
        degrees = (
            log_degrees(graph.indptr, rows, self.link_fraction(graph)) if self.degree else None
        )
        for start in range(0, len(out), CHUNK):
            span = slice(start, start + CHUNK)
            self._fill_own_inputs(features[span], graph, out[span, : self._own_width])
            if degrees is not None:
                out[span, self._own_width] = degrees[span]
            for place, effect in enumerate(self.effects, self.effect_inputs.start):
                out[span, place] = _effect_values(effect, features[span], out[span], graph)
            if self.groups:
                out[span, len(self.mean) : self.width] = self.indicators(groups[span])
            out[span, self.width :] = 0
        if self.links:
            self._fill_link_inputs(graph, links, rows, out)
        return out

    def _fill_link_inputs(
        self, graph: Graph, links: list[Links], rows: Array | None, out: Array
    ) -> None:
        width = self._own_width

        def own_inputs(people: Array) -> Array:
            if rows is None:
                return out[people, :width]
            values = np.empty((len(people), width), np.float32)
            if width:
                self._fill_own_inputs(pick(graph.features, people), graph, values)
            return values

        people, means = np.arange(len(out)) if rows is None else rows, np.array(self.mean[:width])
        own = out[:, self.link_inputs]
        fill_link_inputs(self.links, links, graph.indptr, people, own_inputs, means, own)

    def copies(self, graph: Graph) -> bool:
        """Whether the inputs differ from the graph's own matrix of features."""
        wider = self.width > self._own_width
        return not self._fits_as_it_is(graph) or self.bounds is not None or wider

    def _fill_own_inputs(self, features: Any, graph: Graph, out: Array) -> None:
        ready = self._fits_as_it_is(graph)
        plain = features if ready else encode_rows(features, graph, self.columns or [])
        if self.bounds is None:
            out[:] = plain
            return
        low, high = np.array(self.bounds, np.float32)
        np.minimum(np.maximum(plain, low, out=out), high, out=out)
        for curve in self.curves:
            out[:, curve["input"]] = apply_curve(curve, plain[:, curve["input"]])

    def _fits_as_it_is(self, graph: Graph) -> bool:
        """Whether the graph's features are a matrix of the columns' own inputs."""
        names, width = list(graph.schema.features), graph.features.shape[1]
        if self.columns is None or not names:
            if names or self.columns is not None or width != self._own_width:
                own = "a table" if self.columns else f"an array of {self._own_width} features"
                given = "a table" if names else f"an array of {width} features"
                raise InputError(f"The model was trained on {own}, but this graph has {given}.")
            return True
        return is_packed(graph, self.columns)

    def indicators(self, groups: NDArray[np.int32]) -> NDArray[np.float32]:
        """The sensitive columns. A node of unknown group belongs equally to each."""
        table = np.vstack([np.eye(self.groups), np.full(self.groups, 1 / self.groups)])
        known = np.where(groups < self.groups, groups, -1)
        return table[:, -self.sensitive_width :].astype(np.float32)[known]


def category_bins(effect: dict[str, Any], cells: Any) -> Array:
    """Each cell's place among an effect's `categories`. Any other value comes after them."""
    from ..graph.columns import category_places

    places = category_places(cells, effect["categories"])
    return np.where(places < 0, len(effect["categories"]), places)


def _effect_values(effect: dict[str, Any], features: Any, inputs: Array, graph: Graph) -> Array:
    if "column" in effect:
        bins = category_bins(effect, as_table(features, graph.schema.features)[effect["column"]])
    else:
        bins = np.array(effect["edges"], np.float32).searchsorted(inputs[:, effect["input"]])
    return np.take(effect["values"], bins)
