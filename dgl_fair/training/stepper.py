"""One training step."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..nn.backbones import build_network
from ..objectives.nifty import Views
from ..objectives.term import Batch
from ..sampling.neighbors import sample_blocks
from ..sampling.seeds import SeedBatches
from .loss import loss_terms
from .options import Options
from .problem import Problem

_LONGEST_AVERAGE = 100  # steps


class Stepper:
    """Holds the network, its running average, the loss terms and the optimiser."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options, self.device = problem, options, problem.table.values.device
        self.network = build_network(options.backbone, problem.shape).to(self.device)
        #: What is validated and saved: the mean of recent weights is steadier than the last.
        self.average = deepcopy(self.network).eval().requires_grad_(False)
        terms = loss_terms(problem, options)
        self.terms = torch.nn.ModuleDict({name: term for name, (_, term) in terms.items()})
        self.terms.to(self.device)
        self.weights = torch.tensor([weight for weight, _ in terms.values()], device=self.device)
        self._averaged = list(self.average.parameters()), list(self.network.parameters())
        self.optimizer = torch.optim.Adam(
            [*self.network.parameters(), *self.terms.parameters()],
            lr=options.learning_rate,
            weight_decay=options.weight_decay,
            fused=True,
        )
        self.views = Views(
            options.feature_noise, options.edge_drop, problem.encoding.sensitive_width
        )
        self.class_weights = (1 / (len(problem.priors) * problem.priors)).astype(np.float32)
        self.seeds = _seed_batches(problem, options)
        self.sample = _sampler(problem, options)
        self.degrees = problem.structure.degrees.to(self.device)

    def __call__(self, step: int) -> Tensor:
        """Take step number `step`, and return each term's value."""
        batch = self.batch(step)
        blocks, table = batch.blocks, batch.table
        if self.options.stability:
            random = np.random.default_rng([self.options.seed, 3, step])
            blocks, table = self.views(blocks, table, random)
        output = self.network(blocks, table, len(batch.labels))
        losses = torch.stack([term(self.network, batch, output) for term in self.terms.values()])
        self.optimizer.zero_grad()
        (losses @ self.weights).backward()
        self.optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(*self._averaged, 1 / min(1 + step / 8, _LONGEST_AVERAGE))
        return losses.detach()

    def batch(self, step: int) -> Batch:
        nodes, bounds, weights = self.seeds[step]
        labels, groups = (
            self.problem.labels[nodes],
            self.problem.graph.groups[nodes].astype(np.int64),
        )
        first, *others = self.sample(torch.from_numpy(nodes), hash((self.options.seed, step)))
        blocks = [
            block.to(self.device) for block in (first._replace(degrees=self.degrees), *others)
        ]
        columns = labels, groups, weights * self.class_weights[labels]
        labels_, groups_, weights_ = (torch.from_numpy(c).to(self.device) for c in columns)
        return Batch(step, labels_, groups_, weights_, bounds, blocks, self.problem.table)


def _seed_batches(problem: Problem, options: Options) -> SeedBatches:
    rows = problem.graph.target_rows
    return SeedBatches(
        problem.train,
        rows[problem.labels[rows] < 0],
        problem.graph.groups,
        num_groups=problem.num_groups,
        size=options.batch_size,
        balance=options.has_penalty or options.has_budget,
        seed=options.seed,
    )


def _sampler(problem: Problem, options: Options) -> Any:
    if options.sampler == "fast":
        return lambda seeds, key: sample_blocks(problem.structure, seeds, options.fanouts, key)
    from ..sampling.dgl_samplers import DGLBlocks

    return DGLBlocks(problem.structure, options.sampler, options.fanouts)
