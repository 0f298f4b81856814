"""Turn a network into a model that could be saved, and measure it on the validation labels."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..decision.calibration import calibrate, log_softmax
from ..decision.decision import Decision
from ..decision.landing import at_rate, pin
from ..nn.network import Network
from ..objectives.criteria import Rates
from ..options import Options
from ..sampling.seeds import equal_shares
from .loss import budget_of, group_counts, operating_offset
from .problem import Problem

_FINAL_NODES, _INTERIM_NODES = 100_000, 8_192
_LARGE = 4_000_000  # edges, past which checks during training sample the neighbours


class Result(NamedTuple):
    decision: Decision
    loss: float  #: class-balanced cross-entropy
    excess: float  #: how far the training graph's gap is from its aim
    one_class: bool
    logits: torch.Tensor  #: of a uniform sample of the nodes, which is empty unless final


class Check:
    """Calibrates on the validation labels, or without any on the training ones, and pins the gap.

    A `final` check is always exact, and takes up to 100,000 nodes for each of the two purposes.
    """

    def __init__(self, problem: Problem, options: Options, *, final: bool) -> None:
        self.problem, self.options = problem, options
        graph, random = problem.graph, np.random.default_rng([options.seed, 2])
        self.exact = final or problem.shape.mean_degree * len(graph.labels) <= _LARGE
        most = _FINAL_NODES if self.exact else _INTERIM_NODES

        def some(rows: NDArray[Any], count: int) -> NDArray[Any]:
            return rows if len(rows) <= count else random.choice(rows, count, replace=False)

        held = some(problem.validation if len(problem.validation) else problem.train, most)
        rows = graph.target_rows
        uniform = some(rows, most if options.positive_rate or final else 0)
        pools = [rows[graph.groups[rows] == g] for g in range(problem.num_groups)]
        shares = equal_shares([len(pool) for pool in pools], most if options.has_budget else 0)
        nodes = np.unique(np.concatenate([held, uniform, *map(some, pools, shares)]))
        self.held, self.uniform = (torch.from_numpy(nodes.searchsorted(r)) for r in (held, uniform))
        self.labels = graph.labels[held]
        labels, groups = (torch.from_numpy(c[nodes]).long() for c in (graph.labels, graph.groups))
        self.rates = Rates(options.criterion, labels, groups, len(problem.priors), len(pools))
        self.nodes = torch.from_numpy(nodes)
        # A quick sample must not aim lower than the graph will, or it would misjudge the cost.
        self.counts = self.rates.counts if self.exact else group_counts(problem, options)

    @torch.no_grad()
    def __call__(self, network: Network) -> Result:
        options, priors = self.options, self.problem.base_rates
        outputs = self.problem.feed.outputs(network, self.nodes, exact=self.exact)
        embedding = torch.cat([output.embedding[0].cpu() for output in outputs])
        held = embedding.index_select(0, self.held)
        offset = operating_offset(torch.from_numpy(priors), options.threshold)
        decision = Decision(network.head().cpu(), network.bias.cpu(), offset)

        slope, intercepts = 1.0, np.log(priors)
        if options.calibrate:
            slope, intercepts = calibrate(self._logits(decision, held), self.labels, priors)
        bias = slope * decision.bias + torch.from_numpy(intercepts).float()
        decision, excess = Decision(slope * decision.weight, bias, offset), 0.0
        if options.has_budget:
            decision, excess = pin(
                decision, embedding, self.rates, budget_of(options), self.counts, self.uniform,
                options.positive_rate,
            )  # fmt: skip
        else:
            decision = at_rate(decision, embedding[self.uniform], options.positive_rate)

        logits = self._logits(decision, held)
        logs = log_softmax(logits - np.log(priors)[:, None])[self.labels, np.arange(len(held))]
        counts = np.bincount(self.labels)
        loss = -(logs / counts[self.labels]).sum() / np.count_nonzero(counts)
        chosen = (logits + decision.offset.numpy()[:, None]).argmax(0)
        one_class = bool((chosen == chosen[0]).all())
        return Result(
            decision, float(loss), excess, one_class, decision.logits(embedding[self.uniform])
        )

    @staticmethod
    def _logits(decision: Decision, embedding: torch.Tensor) -> NDArray[Any]:
        return decision.logits(embedding).T.double().contiguous().numpy()
