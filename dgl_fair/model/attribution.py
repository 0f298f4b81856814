"""Each column's part in a node's score, by integrated gradients (Sundararajan et al., 2017)."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from ..graph.arrays import array_names
from ..graph.graph import Graph
from ..nn.layer import Table
from ..sampling.block import Block
from .baseline import at_threshold, typical_links
from .frozen import frozen
from .inputs import scaled, structure
from .model import Model
from .neighborhoods import Neighborhoods, neighborhoods

LINKS = "the number of links"
#: On the way from the baseline's inputs to the real ones. Batch norm makes sharper bends in it.
_STEPS, _STEPS_WITH_BATCH_NORM = 32, 128
_MOST_VALUES = 1 << 19  # of the steps that are taken at once


class Attribution(NamedTuple):
    """Of some nodes. Log-odds are the positive class's, or the winner's against the runner-up."""

    logits: Tensor  #: `(nodes, classes)`
    log_odds: NDArray[np.float64]  #: `(nodes,)`
    threshold: NDArray[np.float64]  #: the log-odds at which the prediction changes
    baseline: NDArray[np.float64]  #: the baseline's log-odds
    own: NDArray[np.float64]  #: `(nodes, columns)`: the effects of a node's own cells
    neighbors: NDArray[np.float64]  #: and of those of the people around it


class Attributor:
    """Splits the log-odds of a model's nodes, less the baseline's, among `columns`."""

    def __init__(self, model: Model) -> None:
        self.model, self.network = model, frozen(model.network)
        sources = _sources(model)
        has_links = any(model.options.fanouts)
        self.columns = list(dict.fromkeys(sources + [LINKS] * has_links))
        place = {name: number for number, name in enumerate(self.columns)}
        self._column_of_input = torch.tensor([place[name] for name in sources])
        self._links = torch.tensor([name == LINKS for name in self.columns])
        #: A node's inputs that hold the cells of those who share a thing with it.
        self._shared = torch.zeros(len(sources), dtype=torch.bool)
        self._shared[model.encoding.shared_inputs] = True
        self._baseline = cache(self._find_baseline)

    def __call__(self, graph: Graph) -> Iterator[Attribution]:
        """For the graph's targets, a few at a time."""
        graph, model = self.model.readable(graph), self.model
        graph.verify()
        seeds = torch.from_numpy(graph.target_rows)
        for around in neighborhoods(structure(graph), seeds, model.options.fanouts):
            rows, places = around.nodes.unique(return_inverse=True)
            table = scaled(model.encoding.values(graph, rows.numpy()), model.encoding)
            yield self._attribute(around, table.dense()[0].index_select(0, places))

    @torch.inference_mode(False)  # which also enables gradients
    def _attribute(self, around: Neighborhoods, inputs: Tensor) -> Attribution:
        (logits,), offset = self._logits(around.blocks, inputs[None]), self.model.decision.offset
        count, classes = logits.shape
        rivals = (logits + offset).topk(2)[1] if classes > 2 else torch.tensor([[1, 0]] * count)
        signs = one_hot(rivals[:, 0], classes) - one_hot(rivals[:, 1], classes)

        def log_odds(views: Tensor) -> Tensor:
            return (self._logits(around.blocks, views) * signs).sum(2)

        pairs, margins = zip(*(self._baseline(*pair) for pair in rivals.tolist()), strict=True)
        own_start, others_start = torch.stack(pairs, dim=1)
        start = torch.cat([own_start, others_start.index_select(0, around.owners[count:])])
        steps = _STEPS_WITH_BATCH_NORM if self.model.network.statistics() else _STEPS
        by_row = _integrated_gradients(log_odds, start, inputs, steps)
        others = (by_row[:count] * self._shared).index_add_(
            0, around.owners[count:], by_row[count:]
        )
        own, neighbors = (
            torch.zeros(count, len(self.columns)).index_add_(1, self._column_of_input, effects)
            for effects in (by_row[:count] * ~self._shared, others)
        )
        threshold, in_place = -(signs * offset).sum(1), log_odds(start[None])[0]
        final = (logits * signs).sum(1)
        own, neighbors = _adding_up(torch.stack([own, neighbors]), final - in_place)
        baseline = threshold + torch.tensor(margins)
        # In a node's place, the baseline's inputs score otherwise only through that node's links.
        own += self._links * (in_place - baseline)[:, None]
        parts = final, threshold, baseline, own, neighbors
        return Attribution(logits, *(part.double().numpy() for part in parts))

    def _logits(self, blocks: list[Block], views: Tensor) -> Tensor:
        """`(views, seeds, classes)`, from `(views, rows, width)` inputs."""
        output = self.network(blocks, Table(views), len(blocks[-1].dst))
        return self.model.decision.logits(output.embedding)

    def _find_baseline(self, shown: int, other: int) -> tuple[Tensor, float]:
        model = self.model
        blocks = typical_links(self.network.shape.mean_degree, model.options.layers)

        def margin(inputs: Tensor) -> Tensor:
            logits = self._logits(blocks, inputs[None])[0, 0] + model.decision.offset
            return logits[shown] - logits[other]

        return at_threshold(margin, model.encoding, model.profile.get("borderline", {}))


def _sources(model: Model) -> list[str]:
    """The user's name for the column behind each input. A column of lists counts as one."""
    sources, names = model.encoding.sources, model.schema.vector_places
    if model.encoding.columns is None:
        names = {f"feature {k}": n for k, n in enumerate(array_names(model.schema, len(sources)))}
    return [names.get(source, source) for source in sources]


def _adding_up(effects: Tensor, totals: Tensor) -> Tensor:
    """Spread the integral's small error over `(2, nodes, columns)` effects, by their sizes."""
    errors, sizes = totals - effects.sum((0, 2)), effects.abs()
    return effects + sizes * (errors / sizes.sum((0, 2)).clamp(min=1e-12))[:, None]


def _integrated_gradients(
    function: Callable[[Tensor], Tensor], start: Tensor, end: Tensor, count: int
) -> Tensor:
    """Each input's part in the change of the sum of `function`, which takes a stack of inputs."""
    path, slopes = end - start, torch.zeros_like(end)
    midpoints = (torch.arange(count) + 0.5) / count
    for steps in midpoints.split(max(_MOST_VALUES // end.numel(), 1)):
        between = torch.addcmul(start, steps[:, None, None], path).requires_grad_()
        slopes += torch.autograd.grad(function(between).sum(), between)[0].sum(0)
    return slopes * path / count
