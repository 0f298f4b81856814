"""One training step."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..distributed.ranks import ProcessGroup
from ..kernels.head import head
from ..nn.backbones import build_network
from ..nn.network import Network, Output
from ..objectives.multiplier import Multiplier
from ..objectives.nifty import Views
from ..objectives.penalty import group_pairs
from ..objectives.term import Batch
from ..options import Options
from ..sampling.loader import upload
from .draws import Draw, Draws
from .loss import loss_terms, task_weight, weight_decay
from .optimizer import SHORT_MEMORY, USUAL_MEMORY, Adam, flat_size, flattened
from .own_only import input_masks
from .problem import Problem
from .replay import Replay, check_replayable


class Stepper:
    """Holds the network, its running average, the loss terms and the optimiser."""

    def __init__(self, problem: Problem, options: Options, processes: ProcessGroup) -> None:
        self.problem, self.options, self.processes = problem, options, processes
        device, encoding = problem.device, problem.encoding
        #: Draws the initial weights, and then each step's dropout. No other run uses it.
        self.generator = torch.Generator().manual_seed(options.seed)
        self.network = build_network(options.backbone, problem.shape, self.generator).to(device)
        masks = _cut_weights(self.network, problem, options)
        self.singular_vectors = problem.members.singular_vectors(self.network)
        #: What is validated and saved: the mean of recent weights is steadier than the last.
        self.average = deepcopy(self.network).eval().requires_grad_(False)
        self.average_weights = flattened(self.average.weights())
        self._averaged = self.average_weights[: flat_size(self.average.parameters())]
        self._statistics = self.average.statistics(), self.network.statistics()

        terms = loss_terms(problem, options, self.generator)
        self.terms = torch.nn.ModuleDict({name: term for name, (_, term) in terms.items()})
        self.terms.to(device)
        #: The parts of the loss, in the order of their weights and of a step's values.
        self.term_names = ["task", *terms]
        weights = [task_weight(problem, options), *(weight for weight, _ in terms.values())]
        self.term_weights = torch.tensor(weights, device=device)
        self.shared_state = [part for _, term in terms.values() for part in term.shared_state()]
        self.shared_state += self.network.statistics()
        self.multiplier: Multiplier | None = getattr(self.terms, "budget", None)
        parameters = [*self.network.parameters(), *self.terms.parameters()]
        decay = weight_decay(problem, options)
        memory = SHORT_MEMORY if problem.members.count > 1 else USUAL_MEMORY
        self.optimizer = Adam(parameters, decay, memory, masks)

        self.views = Views(
            options.feature_noise, options.edge_drop, encoding.width, encoding.sensitive_width
        )
        self.draw, self.replay = Draws(problem, options, self.views), None
        #: Wraps each named part of a step. The benchmark puts its clock here.
        self.stage: Callable[[str], AbstractContextManager[Any]] = nullcontext
        if options.cuda_graph:
            check_replayable(problem, options, processes)
            self.replay = Replay(device)

    def __call__(self, step: int) -> Tensor:
        """Take step number `step`, and return each term's value."""
        turn = step * self.processes.size + self.processes.rank
        with self.stage("sample"):
            draw, bounds = self.draw(step, turn)
            self.generator.manual_seed(int(draw.key))
        if self.replay is None:
            return self.learn(turn, bounds, draw)
        compared = tuple(group_pairs(bounds, turn)) if self.options.has_penalty else ()
        return self.replay(partial(self.learn, turn, bounds), draw, kind=compared)

    def learn(self, turn: int, bounds: list[int], inputs: Sequence[Tensor]) -> Tensor:
        with self.stage("sample"):
            batch, draw = self._batch(turn, bounds, Draw(*inputs))
            blocks, table = batch.blocks, batch.table
            if self.options.stability:
                blocks, table = self.views(blocks, table, draw.noise, draw.key)
        with self.stage("forward"):
            states = self.network.states(blocks, table, len(draw.nodes))
            output, task = self._read_out(states, draw)
        with self.stage("penalty"):
            terms = [task, *(term(self.network, batch, output) for term in self.terms.values())]
        with self.stage("backward"):
            self.optimizer.backward(terms, self.term_weights)
        with self.stage("optimiser"):
            losses = torch.stack([term.detach() for term in terms])
            self.processes.average([self.optimizer.gradient, losses, *self.shared_state])
            self.optimizer.step(draw.rate)
            self.problem.members.nudge(self.singular_vectors)
            self._averaged.lerp_(self.optimizer.weights[: len(self._averaged)], draw.pace)
            for average, present in zip(*self._statistics, strict=True):
                average.lerp_(present, draw.pace)
        return losses

    def _read_out(self, states: list[Tensor], draw: Draw) -> tuple[Output, Tensor]:
        """The output, with `(views, seeds, members, classes)` logits, and the task loss."""
        network, members = self.network, self.problem.members
        members.keep_out(network, states, draw.learning_units)
        embedding = network.embed(states)
        logits, task = head(
            network.drop(embedding),
            network.head(),
            network.bias,
            members.gain,
            draw.labels,
            draw.weights,
        )
        representations = [network.represent(state) for state in states]
        return Output(states, representations, embedding, logits), task

    def _batch(self, turn: int, bounds: list[int], draw: Draw) -> tuple[Batch, Draw]:
        """The seeds with their sampled neighbours, and the draw, both on the device."""
        blocks, table = self.problem.feed(draw.nodes, draw.key)
        draw = Draw(*upload(draw, self.problem.device))
        of_seeds = {name: part for name, part in draw._asdict().items() if name in Batch._fields}
        return Batch(step=turn, bounds=bounds, blocks=blocks, table=table, **of_seeds), draw

    def state(self) -> dict[str, Tensor]:
        """The very tensors that steps change: to read for a checkpoint, or to fill from one."""
        adam = {
            name: getattr(self.optimizer, name) for name in ("weights", "mean", "square", "count")
        }
        buffers = [*self.network.named_buffers("network"), *self.terms.named_buffers("terms")]
        return {"average": self.average_weights, **adam, **dict(buffers)}


def _cut_weights(network: Network, problem: Problem, options: Options) -> dict[Tensor, Tensor]:
    """Zero the weights that start so, and return masks of those that may then learn."""
    masks, encoding = problem.members.separate(network), problem.encoding
    for matrix, mask in input_masks(network, encoding.category_effect_inputs).items():
        matrix.data *= mask
        masks[matrix] = masks.get(matrix, 1) * mask
    if options.stability and (width := encoding.sensitive_width):
        for weight in network.input_weights():
            weight.matrix.data[-width:] = 0  # start where the counterfactual view leads
    return masks
