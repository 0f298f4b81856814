"""One training step."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..distributed.ranks import ProcessGroup
from ..nn.backbones import build_network
from ..objectives.nifty import Views
from ..objectives.term import Batch
from ..options import Options
from ..sampling.loader import upload
from ..sampling.seeds import SeedBatches
from .loss import loss_terms
from .optimizer import Adam, flattened
from .problem import Problem
from .replay import Replay, check_replayable

_LONGEST_AVERAGE = 100  # steps


class Draw(NamedTuple):
    """All that the host decides about a step. Its shapes are the same every step."""

    nodes: Tensor
    key: Tensor
    labels: Tensor
    groups: Tensor
    weights: Tensor
    noise: Tensor  #: NIFTY's scale, shift and noise for each view
    pace: Tensor  #: how far the running average moves


class Stepper:
    """Holds the network, its running average, the loss terms and the optimiser."""

    def __init__(self, problem: Problem, options: Options, processes: ProcessGroup) -> None:
        self.problem, self.options, self.processes = problem, options, processes
        #: Draws the initial weights, and then each step's dropout. No other run shares it.
        self.generator = torch.Generator().manual_seed(options.seed)
        self.network = build_network(options.backbone, problem.shape, self.generator).to(
            problem.device
        )
        if options.stability and (width := problem.encoding.sensitive_width):
            for weight in self.network.layers[0].input_weights():
                weight.matrix.data[-width:] = 0  # start where the counterfactual view leads
        #: What is validated and saved: the mean of recent weights is steadier than the last.
        self.average = deepcopy(self.network).eval().requires_grad_(False)
        self.average_weights = flattened(self.average.parameters())
        terms = loss_terms(problem, options, self.generator)
        self.terms = torch.nn.ModuleDict({name: term for name, (_, term) in terms.items()})
        self.terms.to(problem.device)
        self.shares = torch.tensor([share for share, _ in terms.values()], device=problem.device)
        parameters = [*self.network.parameters(), *self.terms.parameters()]
        self.optimizer = Adam(parameters, options.learning_rate, options.weight_decay)
        encoding = problem.encoding
        self.views = Views(
            options.feature_noise, options.edge_drop, encoding.width, encoding.sensitive_width
        )
        self.class_weights = (1 / (len(problem.priors) * problem.priors)).astype(np.float32)
        #: Wraps each named part of a step. The benchmark puts its clock here.
        self.stage: Callable[[str], AbstractContextManager[Any]] = nullcontext
        self.seeds, self.replay = _seed_batches(problem, options), None
        if options.cuda_graph:
            check_replayable(problem, options)
            self.replay = Replay(problem.device)

    def __call__(self, step: int) -> Tensor:
        """Take step number `step`, and return each term's value."""
        turn = step * self.processes.size + self.processes.rank
        with self.stage("sample"):
            draw, bounds = self.draw(step, turn)
        if self.replay is None:
            return self.learn(turn, bounds, draw)
        return self.replay(partial(self.learn, turn, bounds), draw)

    def draw(self, step: int, turn: int) -> tuple[Draw, list[int]]:
        """It depends on the seed and the numbers alone, so that a resumed run repeats it."""
        nodes, bounds, weights = self.seeds[turn]
        key = hash((self.options.seed, turn)) % 2**62
        self.generator.manual_seed(key)
        labels, groups = self.problem.labels[nodes], self.problem.graph.groups[nodes]
        noise = self.views.draw(np.random.default_rng(key)) if self.options.stability else ()
        parts = (
            nodes, key, labels, groups.astype(np.int64), weights * self.class_weights[labels],
            np.asarray(noise, np.float32), np.float32(1 / min(1 + step / 8, _LONGEST_AVERAGE)),
        )  # fmt: skip
        return Draw(*(torch.from_numpy(np.asarray(part)) for part in parts)), bounds

    def learn(self, turn: int, bounds: list[int], inputs: Sequence[Tensor]) -> Tensor:
        with self.stage("sample"):
            blocks, table = self.problem.feed(*inputs[:2])
            draw = Draw(*upload(inputs, self.problem.device))
            batch = Batch(turn, draw.labels, draw.groups, draw.weights, bounds, blocks, table)
            if self.options.stability:
                blocks, table = self.views(blocks, table, draw.noise, draw.key)
        with self.stage("forward"):
            output = self.network(blocks, table, len(draw.nodes))
        with self.stage("penalty"):
            losses = torch.stack(
                [term(self.network, batch, output) for term in self.terms.values()]
            )
        with self.stage("backward"):
            self.optimizer.backward(losses @ self.shares)
        with self.stage("optimiser"):
            losses = losses.detach()
            self.processes.average([self.optimizer.gradient, losses, *self.terms.buffers()])
            self.optimizer.step()
            weights = self.optimizer.weights[: len(self.average_weights)]
            self.average_weights.lerp_(weights, draw.pace)
        return losses

    def state(self) -> dict[str, Tensor]:
        """The very tensors that steps change: to read for a checkpoint, or to fill from one."""
        adam = {
            name: getattr(self.optimizer, name) for name in ("weights", "mean", "square", "count")
        }
        buffers = [*self.network.named_buffers("network"), *self.terms.named_buffers("terms")]
        return {"average": self.average_weights, **adam, **dict(buffers)}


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
